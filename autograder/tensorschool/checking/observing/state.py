"""Sets the same starting state for every answer, and restores the learner's afterwards."""

import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from tensorschool.checking.devices import for_checks, simulated_cuda

# Held from the start, because `np.random.seed = 42` is a common slip.
_seed_numpy, _seed_python = np.random.seed, random.seed
_backends: Any = torch.backends
_PRECISIONS = (
    _backends,
    _backends.cudnn,
    _backends.cudnn.conv,
    _backends.cudnn.rnn,
    _backends.cuda.matmul,
    _backends.mkldnn.matmul,
)


def _generators() -> list[torch.Generator]:
    return [torch.default_generator, simulated_cuda.default_generator, *for_checks().generators()]


def reset(seed: int) -> None:
    """The state in which each trial starts, so that a verdict repeats exactly."""
    for generator in _generators():
        generator.manual_seed(seed)
    _seed_numpy(seed)
    _seed_python(seed)
    torch.set_grad_enabled(True)
    torch.set_default_dtype(torch.float32)
    simulated_cuda.settings.is_default = False
    if _default_device() is not None:
        torch.set_default_device(None)


def _restore_generator(generator: torch.Generator, state: torch.Tensor) -> None:
    with suppress(torch.AcceleratorError):  # CUDA refuses this too after a device-side assert
        generator.set_state(state)


def _default_device() -> torch.device | None:
    # torch.get_default_device cannot tell "never set" from "set to the CPU".
    context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return context.device if context else None


def _restore_default_device(device: torch.device | None, simulated: bool) -> None:
    if device != _default_device():
        torch.set_default_device(device)
    simulated_cuda.settings.is_default = simulated


def _figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _close_figures_other_than(kept: set[int]) -> None:
    for number in _figures() - kept:
        sys.modules["matplotlib.pyplot"].close(number)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Runs the block in full precision, and undoes what it does to process-wide settings."""
    with ExitStack() as undo:
        for generator in _generators():
            undo.callback(_restore_generator, generator, generator.get_state())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(random.setstate, random.getstate())
        undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(
            _restore_default_device, _default_device(), simulated_cuda.settings.is_default
        )
        undo.callback(_close_figures_other_than, _figures())
        for backend in reversed(_PRECISIONS):
            undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
        # The older precision settings refuse to be read once the newer ones contradict them.
        with suppress(RuntimeError):
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        with suppress(RuntimeError):
            undo.callback(setattr, _backends.cudnn, "allow_tf32", _backends.cudnn.allow_tf32)
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.enter_context(torch.inference_mode(False))
        torch.set_float32_matmul_precision("highest")
        _backends.cudnn.allow_tf32 = False
        yield
