"""The parts of a GPU that are not tensor operations: generators, autocast, the default device."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

import torch

from tensorschool.checking.devices.simulated_tensors import SIMULATED, names_simulated

_torch_generator = torch.Generator
_torch_autocast_init = torch.autocast.__init__
_torch_set_default_device = torch.set_default_device
_torch_get_default_device = torch.get_default_device
_torch_is_autocast_enabled = torch.is_autocast_enabled
_torch_get_autocast_dtype = torch.get_autocast_dtype
_torch_restore_location: Any = torch.serialization.default_restore_location


@dataclass
class _Settings:
    is_default: bool = False  # whether `torch.set_default_device` chose the simulated device


settings = _Settings()


class _DeviceGenerator(torch.Generator):
    """As on CUDA, equal seeds give other numbers than on the CPU."""

    _OTHER_STREAM = 0x5EED

    @property
    def device(self) -> Any:  # type: ignore[override]
        return SIMULATED

    def manual_seed(self, seed: int) -> Self:
        super().manual_seed(seed ^ self._OTHER_STREAM)
        return self

    def initial_seed(self) -> int:
        return super().initial_seed() ^ self._OTHER_STREAM


class _AnyGeneratorType(type):
    def __call__(cls, device: Any = "cpu") -> torch.Generator:
        return _DeviceGenerator() if names_simulated(device) else _torch_generator(device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _torch_generator)


class _AnyGenerator(metaclass=_AnyGeneratorType):
    """Takes the place of `torch.Generator`."""


default_generator = _DeviceGenerator()


@contextmanager
def random_stream(on_device: bool, generator: torch.Generator | None) -> Iterator[None]:
    """Draws inside the block use the device's own stream, and leave the CPU's where it was."""
    if generator is not None and isinstance(generator, _DeviceGenerator) != on_device:
        wanted, found = ("cuda", "cpu") if on_device else ("cpu", "cuda")
        raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'")
    if generator is not None or not on_device:
        yield
        return
    cpu_state = torch.get_rng_state()
    torch.set_rng_state(default_generator.get_state())
    try:
        yield
    finally:
        default_generator.set_state(torch.get_rng_state())
        torch.set_rng_state(cpu_state)


def _autocast_init(self: Any, device_type: str, dtype: Any = None, *args: Any, **kw: Any) -> None:
    if names_simulated(device_type):
        device_type, dtype = "cpu", dtype or torch.float16
    _torch_autocast_init(self, device_type, dtype, *args, **kw)


def _is_autocast_enabled(device_type: str = "cuda") -> bool:
    return _torch_is_autocast_enabled("cpu" if names_simulated(device_type) else device_type)


def _get_autocast_dtype(device_type: str) -> torch.dtype:
    in_use = names_simulated(device_type) and _is_autocast_enabled()
    return _torch_get_autocast_dtype("cpu" if in_use else device_type)


def _get_default_device() -> torch.device:
    return SIMULATED if settings.is_default else _torch_get_default_device()


def _set_default_device(device: Any) -> None:
    settings.is_default = names_simulated(device)
    if not settings.is_default:
        _torch_set_default_device(None if str(device) == "cpu" else device)


def _restore_location(storage: Any, location: str) -> Any:
    if not names_simulated(location):
        return _torch_restore_location(storage, location)
    storage.simulated = True
    return storage


def _nothing_is_queued(device: Any = None) -> None:
    """The simulated device finishes each operation before it returns."""


_STAND_INS = (
    (torch, "Generator", _AnyGenerator),
    (torch, "set_default_device", _set_default_device),
    (torch, "get_default_device", _get_default_device),
    (torch, "is_autocast_enabled", _is_autocast_enabled),
    (torch, "get_autocast_dtype", _get_autocast_dtype),
    (torch.cuda, "current_device", lambda: 0),
    (torch.cuda, "get_device_name", lambda device=None: "Simulated device"),
    (torch.cuda, "is_bf16_supported", lambda including_emulation=True: True),
    (torch.cuda, "_exchange_device", lambda index: 0),  # for `with torch.cuda.device(...)`
    (torch.cuda, "_maybe_exchange_device", lambda index: 0),
    (torch.autocast, "__init__", _autocast_init),
    (torch.accelerator, "synchronize", _nothing_is_queued),
    (torch.cuda, "synchronize", _nothing_is_queued),
    (torch.cuda.amp.common, "amp_definitely_not_available", lambda: False),
    (torch.cuda, "manual_seed", default_generator.manual_seed),
    (torch.cuda, "manual_seed_all", default_generator.manual_seed),
    (torch.serialization, "default_restore_location", _restore_location),
)


# What a machine with one GPU says when it is asked about its devices.
_GPU_MACHINE = (
    (torch.cuda, "is_available", True),
    (torch.cuda, "device_count", 1),
    (torch.accelerator, "is_available", True),
    (torch.accelerator, "device_count", 1),
    (torch.accelerator, "current_accelerator", torch.device("cuda")),
    (torch.backends.mps, "is_available", False),
    (torch.mps, "is_available", False),
)
QUESTIONS_ABOUT_GPUS = frozenset(name for _, name, _ in _GPU_MACHINE)


def reporting_a_gpu(to: Callable[[FrameType], bool]) -> AbstractContextManager[None]:
    """Tells the chosen callers that there is a GPU. torch itself must still hear the truth."""

    def answering(truth: Callable[..., Any], answer: object) -> Callable[..., Any]:
        return lambda *args, **options: answer if to(sys._getframe(1)) else truth(*args, **options)

    return _replaced([(o, name, answering(getattr(o, name), a)) for o, name, a in _GPU_MACHINE])


def hiding_the_gpu() -> AbstractContextManager[None]:
    """Makes torch and lessons treat a GPU that does not work as absent."""
    return _replaced(
        [(torch.cuda, "is_available", lambda: False), (torch.cuda, "device_count", lambda: 0)]
    )


def stand_ins() -> AbstractContextManager[None]:
    return _replaced(_STAND_INS)


@contextmanager
def _replaced(replacements: Sequence[tuple[object, str, object]]) -> Iterator[None]:
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
    try:
        for owner, name, stand_in in replacements:
            setattr(owner, name, stand_in)
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
