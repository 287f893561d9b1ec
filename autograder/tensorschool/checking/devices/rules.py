"""Which operations may mix CPU and GPU tensors on CUDA, and the errors of the others."""

from typing import Any

import torch

from tensorschool.checking.devices.simulated_tensors import is_simulated, tensors_in

MIXED = (
    "Expected all tensors to be on the same device, but found at least two devices, "
    "cuda:0 (simulated) and cpu!"
)
INDICES = "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
NUMPY = (
    "can't convert cuda:0 device type tensor to numpy. "
    "Use Tensor.cpu() to copy the tensor to host memory first. The device is simulated."
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Tensors among their arguments are read as numbers, so the result is on the default device.
FACTORIES = _names(
    "arange empty empty_strided eye full linspace logspace ones rand randint randn randperm "
    "range scalar_tensor zeros tensor as_tensor asarray tril_indices triu_indices"
)
RANDOM = _names(
    "bernoulli bernoulli_ cauchy_ dropout exponential_ geometric_ kaiming_normal_ "
    "kaiming_uniform_ log_normal_ multinomial normal normal_ poisson rand rand_like randint "
    "randint_like randn randn_like random_ randperm uniform_"
)
# Their other tensors give only a shape, a number or values to copy, and may be anywhere.
_FIRST_DECIDES = _names(
    "_has_compatible_shallow_copy_type copy_ expand expand_as fill_ full_like is_same_size narrow "
    "new_empty new_full new_ones new_tensor new_zeros one_hot repeat reshape reshape_as "
    "resize_as_ result_type roll select split tensor_split topk view view_as"
)
# Elsewhere a CPU tensor with no axes counts as a number.
_NO_SCALARS = _names("column_stack dstack equal hstack stack vstack")
_INDEXING = _names("__getitem__ __setitem__ index_put index_put_")


def runs_on_device(
    name: str, args: tuple[Any, ...], tensors: list[torch.Tensor], on_cpu: list[torch.Tensor]
) -> bool:
    """Whether an operation's result is on the device. Raises where CUDA would."""
    if not on_cpu or len(on_cpu) == len(tensors):
        return len(on_cpu) < len(tensors)
    first = is_simulated(tensors[0])
    if name in _FIRST_DECIDES:
        return first
    if name in _INDEXING:
        _check_indexing(first, args[1], args[2:3])
        return first
    in_place = name.endswith("_") and not name.endswith("__") or name.startswith("__i")
    if name in _NO_SCALARS or (in_place and not first) or any(t.dim() for t in on_cpu):
        raise RuntimeError(MIXED)
    return True


def check_weights(outputs: Any, weights: Any) -> None:
    """The gradient that a backward pass starts from must be where its output is."""
    for output, weight in zip(tensors_in((outputs,)), tensors_in(weights), strict=False):
        if weight.dim() and is_simulated(weight) != is_simulated(output):
            raise RuntimeError(MIXED)


def _check_indexing(on_device: bool, index: Any, written: tuple[Any, ...]) -> None:
    parts = index if isinstance(index, tuple) else (index,)
    indices = [part for part in parts if isinstance(part, torch.Tensor) and part.dim()]
    if not on_device and any(map(is_simulated, indices)):
        raise RuntimeError(INDICES)
    # Writing to a plain slice is a copy, and a copy may cross devices.
    if indices or any(isinstance(part, list) for part in parts):
        for value in tensors_in(written):
            if value.dim() and is_simulated(value) != on_device:
                raise RuntimeError(MIXED)
