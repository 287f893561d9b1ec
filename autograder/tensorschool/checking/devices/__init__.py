"""Chooses the second device, once for each process: a GPU that works, or the simulated one."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch

from tensorschool.checking.devices import simulated_cuda
from tensorschool.checking.devices.backends import (
    MPS,
    Backend,
    Cuda,
    Mps,
    Simulated,
    first_sentence,
)
from tensorschool.checking.devices.simulated_tensors import SIMULATED

_chosen: dict[str, Backend] = {}
_until_exit = ExitStack()


def use(backend: Backend) -> None:
    """Sets the device of checks and lessons, in a process for which the choice is already made."""
    _chosen.update(checks=backend, lessons=backend)


def for_checks() -> Backend:
    """CUDA or the simulated device. MPS has no float64, and the checks are not tested on it."""
    if "checks" not in _chosen:
        _chosen["checks"] = _cuda_if_it_works()
    return _chosen["checks"]


def for_lessons() -> Backend:
    if "lessons" not in _chosen:
        _chosen["lessons"] = _mps_if_it_works() or for_checks()
    return _chosen["lessons"]


def _switched_off() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") == ""


def _cuda_if_it_works() -> Backend:
    """`is_available` is also true of a GPU that is too old for this build of torch."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            if not _switched_off() and torch.cuda.is_available():
                return Cuda()
            # torch reports a driver that is too old only in a warning.
            problem = first_sentence(warned[0].message) if warned else ""
        except Exception as error:
            problem = first_sentence(error)
            _until_exit.enter_context(simulated_cuda.hiding_the_gpu())
    if not problem:
        return Simulated()
    print(f"The GPU cannot be used: {problem}. Checks use the simulated device until a restart.")
    return Simulated(why=f"The GPU cannot be used ({problem})")


def _mps_if_it_works() -> Backend | None:
    if _switched_off() or not torch.backends.mps.is_available():
        return None
    try:
        return Mps()
    except Exception as error:
        return Simulated(why=f"The GPU cannot be used ({first_sentence(error)})")


def second_device() -> AbstractContextManager[torch.device]:
    """The device on which checks run, for the length of a `with` block."""
    return for_checks().entered()


def pick_device() -> torch.device:
    """The GPU if there is one that works. Otherwise switches the simulated device on."""
    print(for_lessons().introduction())
    return _until_exit.enter_context(for_lessons().entered())


@contextmanager
def as_at_grading(namespace: Mapping[str, object]) -> Iterator[None]:
    """Inside the block, variables that hold `pick_device`'s MPS hold the simulated device."""
    variables = namespace if isinstance(namespace, dict) else {}
    names = [name for name, value in variables.items() if value is MPS]
    variables.update(dict.fromkeys(names, SIMULATED))
    try:
        yield
    finally:
        variables.update(dict.fromkeys(names, MPS))
