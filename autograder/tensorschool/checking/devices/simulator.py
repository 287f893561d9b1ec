"""A device that computes on the CPU and refuses to mix with CPU tensors wherever CUDA would."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tensorschool.checking.devices import rules, simulated_cuda
from tensorschool.checking.devices.simulated_tensors import (
    SIMULATED,
    is_simulated,
    mark,
    names_simulated,
    storage_of,
    tensors_in,
)

Function = Callable[..., Any]

_SAME_EVERYWHERE = frozenset(
    ["shape", "dtype", "ndim", "dim", "size", "numel", "requires_grad", "item"]
    + ["is_sparse", "is_leaf", "is_complex", "layout"]
    + ["stride", "is_floating_point", "__len__", "__set__", "_set_grad_enabled"]
)
_WEIGHTS = ("gradient", "grad_tensors", "grad_outputs")
_FACTS = {"device": SIMULATED, "is_cuda": True, "is_cpu": False, "get_device": 0}


def function_name(function: Function) -> str:
    name = getattr(function, "__name__", "")
    if name == "__get__":
        return getattr(function.__self__, "__name__", name)  # type: ignore[attr-defined]
    return name


class _Simulation(TorchFunctionMode):
    def __torch_function__(
        self, func: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, options = function_name(func), dict(kwargs or {})
        if name in _SAME_EVERYWHERE:
            return func(*args, **options)
        if name in ("to", "cpu", "cuda", "type_as"):
            return _move(name, args, options)
        if name == "type" and isinstance(args[0], torch.Tensor):
            return _legacy_type(*args, **options)
        if name == "_parse_to":
            device, args = _take_device(args, options)
            parsed = func(*args, **options)
            return (SIMULATED, *parsed[1:]) if device is SIMULATED else parsed
        if func is torch.device:
            return _device(*args, **options)
        if func in (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad):
            rules.check_weights(args[0], [options.get(key) for key in _WEIGHTS])
            result = func(*args, **options)
            return _gradients(result, args[1]) if func is torch.autograd.grad else result
        if args and isinstance(args[0], torch.Tensor):
            if name in ("pin_memory", "is_pinned"):
                return _pinned(name, args[0])
            if name in _FACTS and is_simulated(args[0]):
                return _FACTS[name]
            if name in ("numpy", "__array__") and is_simulated(args[0]):
                if not options.get("force"):
                    raise TypeError(rules.NUMPY)
                return func(args[0].clone(), **options)
            shows_tensor = name == "__repr__" or name == "__format__" and args[0].dim()
            if shows_tensor and is_simulated(args[0]):
                return f"{func(*args, **options)[:-1]}, device='{SIMULATED}' (simulated))"
        return _compute(func, name, args, options)


def _compute(func: Function, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    tensors = list(tensors_in((*args, *options.values())))
    on_cpu = [tensor for tensor in tensors if not is_simulated(tensor)]
    device = options.get("device")
    converts = name in ("tensor", "as_tensor", "asarray")
    if device is not None:
        on_device = names_simulated(device)
        if on_device:
            options["device"] = "cpu"
    elif name in rules.FACTORIES or not tensors:
        source = args[0] if converts and args else None
        kept = isinstance(source, torch.Tensor) and is_simulated(source)
        on_device = kept or simulated_cuda.settings.is_default
    else:
        on_device = rules.runs_on_device(name, args, tensors, on_cpu)
    pinned = options.pop("pin_memory", False)
    if name in rules.RANDOM:
        with simulated_cuda.random_stream(on_device, options.get("generator")):
            result = func(*args, **options)
    else:
        result = func(*args, **options)
    if converts and name != "tensor" and is_simulated(result) != on_device:
        result = result.clone()  # it may share the memory of what it was made from
    if pinned:
        storage_of(result).pinned = True
    if on_device:
        for tensor in tensors_in((result,)):
            if not (on_cpu and any(storage_of(tensor) is storage_of(other) for other in on_cpu)):
                mark(tensor)
    return result


def _device(*args: Any, **options: Any) -> Any:
    """A number alone means that device of the machine's accelerator."""
    numbered = len(args) == 1 and type(args[0]) is int
    return torch.device("cuda", *args) if numbered else torch.device(*args, **options)


def _take_device(args: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, tuple[Any, ...]]:
    """Takes the device out of the arguments of `to`, leaving those of a move within the CPU."""
    if args and isinstance(args[0], torch.Tensor):
        return SIMULATED if is_simulated(args[0]) else "cpu", args
    if args and names_simulated(args[0]):
        return SIMULATED, ("cpu", *args[1:])
    if names_simulated(options.get("device")):
        options["device"] = "cpu"
        return SIMULATED, args
    named = args and isinstance(args[0], str | torch.device)
    return args[0] if named else options.get("device"), args


def _move(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> torch.Tensor:
    tensor: torch.Tensor = args[0]
    if name in ("cpu", "cuda"):
        device, moved = name, tensor
    else:
        device, rest = _take_device(args[1:], options)
        moved = tensor.to(*rest, **options)
    on_device = is_simulated(tensor) if device is None else names_simulated(device)
    if moved is tensor and on_device != is_simulated(tensor):
        moved = tensor.data.clone() if torch.nn.parameter.is_lazy(tensor) else tensor.clone()
    return mark(moved) if on_device else moved


def _legacy_type(tensor: torch.Tensor, dtype: Any = None, **options: Any) -> Any:
    """A name such as torch.cuda.FloatTensor gives a device as well as a dtype."""
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda.", is_simulated(tensor))
    if isinstance(dtype, torch.dtype):
        return _move("to", (tensor, dtype), {})
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    like = torch.empty(0).type(name.replace(".cuda", ""))
    return _move("to", (tensor, mark(like) if ".cuda" in name else like), {})


def _gradients(gradients: tuple[Any, ...], inputs: Any) -> tuple[Any, ...]:
    return tuple(
        mark(gradient.clone()) if gradient is not None and is_simulated(source) else gradient
        for gradient, source in zip(gradients, tensors_in((inputs,)), strict=True)
    )


def _pinned(name: str, tensor: torch.Tensor) -> Any:
    if name == "is_pinned":
        return hasattr(storage_of(tensor), "pinned")
    if is_simulated(tensor):
        raise RuntimeError(
            "cannot pin a tensor on cuda:0 (simulated): only CPU tensors can be pinned"
        )
    copy = tensor.clone()
    storage_of(copy).pinned = True
    return copy


@contextmanager
def simulation() -> Iterator[None]:
    """Makes the simulated device exist for the length of the block."""
    modes = torch.overrides._get_current_function_mode_stack()
    if any(isinstance(mode, _Simulation) for mode in modes):
        yield
    else:
        with simulated_cuda.stand_ins(), _Simulation():
            yield
