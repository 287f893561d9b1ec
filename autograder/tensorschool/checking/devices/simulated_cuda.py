"""The parts of a GPU that are not tensor operations: generators, autocast, the default device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch

from tensorschool.checking.devices.simulated_tensors import SIMULATED, names_simulated

_torch_generator = torch.Generator
_torch_autocast_init = torch.autocast.__init__
_torch_set_default_device = torch.set_default_device
_torch_restore_location: Any = torch.serialization.default_restore_location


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
        wanted, found = ("simulated", "cpu") if on_device else ("cpu", "simulated")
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


def _set_default_device(device: Any) -> None:
    SIMULATED.as_default = int(names_simulated(device))
    if not SIMULATED.as_default:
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
    (torch.autocast, "__init__", _autocast_init),
    (torch.accelerator, "synchronize", _nothing_is_queued),
    (torch.cuda, "synchronize", _nothing_is_queued),
    (torch.cuda.amp.common, "amp_definitely_not_available", lambda: False),
    (torch.cuda, "manual_seed", default_generator.manual_seed),
    (torch.cuda, "manual_seed_all", default_generator.manual_seed),
    (torch.serialization, "default_restore_location", _restore_location),
)


@contextmanager
def stand_ins() -> Iterator[None]:
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in _STAND_INS]
    try:
        for owner, name, stand_in in _STAND_INS:
            setattr(owner, name, stand_in)
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
