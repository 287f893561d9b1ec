"""What a driver may use, beside `torch`, `nn`, `F` and `np`, to run an answer."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from tensorschool.checking.devices.simulated_tensors import tensors_in

__all__ = [
    "Wrong",
    "initialised",
    "load_weights",
    "module_behaviour",
    "parameters_of",
    "training_steps",
]

_MOST_COMPARED = 256


class Wrong(Exception):
    """Raised by a driver that has itself seen what is wrong. The message is the diagnosis."""


def _as_module(model: object) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise Wrong(f"Expected an `nn.Module`, but got a `{type(model).__name__}`.")
    return model


def initialised(model: nn.Module, *inputs: Tensor) -> nn.Module:
    """Runs the model once if it has lazy layers, whose parameters have no shape until then."""
    if any(map(nn.parameter.is_lazy, _as_module(model).state_dict().values())):
        for like in list(tensors_in(inputs))[:1]:
            model.to(like.device, like.dtype if like.is_floating_point() else None)
        with torch.no_grad():
            model(*inputs)
    return model


def load_weights(model: nn.Module, weights: dict[str, Tensor]) -> nn.Module:
    """Moves the model to the weights' device and dtype, and loads them."""
    own = _as_module(model).state_dict()
    for name, tensor in weights.items():
        if name not in own:
            registered = ", ".join(f"`{key}`" for key in own) or "nothing"
            raise Wrong(f"Your model has no `{name}`. It has registered {registered}.")
        if not nn.parameter.is_lazy(own[name]) and own[name].shape != tensor.shape:
            shapes = f"{tuple(own[name].shape)}, but should have {tuple(tensor.shape)}"
            raise Wrong(f"`{name}` has shape {shapes}.")
    for name in own:
        if name not in weights:
            raise Wrong(f"Your model has `{name}`, which the statement does not ask for.")
    for like in [tensor for tensor in weights.values() if tensor.is_floating_point()][:1]:
        model.to(like.device, like.dtype)
    model.load_state_dict(weights)
    return model


def _thinned(tensor: Tensor | None) -> Tensor | None:
    """A copy. Of a large tensor, an even spread of entries, which keeps records small."""
    if tensor is not None and tensor.numel() > _MOST_COMPARED:
        tensor = tensor.flatten()[:: tensor.numel() // _MOST_COMPARED | 1]
    return None if tensor is None else tensor.detach().clone()


def parameters_of(model: nn.Module) -> dict[str, Tensor | None]:
    return {name: _thinned(tensor) for name, tensor in sorted(model.state_dict().items())}


def module_behaviour(
    model: nn.Module, weights: dict[str, Tensor], *inputs: Tensor
) -> dict[str, Any]:
    """The model's output under the given weights, and the gradient of each parameter."""
    output = load_weights(initialised(model, *inputs), weights)(*inputs)
    if isinstance(output, Tensor) and output.requires_grad:
        unequal = torch.arange(1, output.numel() + 1, device=output.device).cos()
        (output.flatten() * unequal).sum().backward()
    gradients = {f"gradient of {n}": _thinned(p.grad) for n, p in sorted(model.named_parameters())}
    return {"output": output, **gradients}


def training_steps(
    model: nn.Module, step: Callable[..., Any], batches: Iterable[Iterable[Any]]
) -> dict[str, Any]:
    """Calls `step(*batch)` on each batch, noting its result and the parameters after it."""
    history = {}
    for number, batch in enumerate(batches, 1):
        returned = step(*batch)
        history[f"step {number}"] = {"returned value": returned, **parameters_of(model)}
    return history
