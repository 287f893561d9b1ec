"""What an exercise's input generator draws from, and what it yields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from msgspec.structs import replace

from tensorschool.checking.model import Case
from tensorschool.checking.observing.capture import capture
from tensorschool.checking.observing.rebuild import rebuild
from tensorschool.checking.values import DEVICE, Array, Compound, Opaque, Value, mapped
from tensorschool.errors import Refusal

Choice = TypeVar("Choice")


class Draw:
    """Random inputs, small and legible enough to be shown in a verdict."""

    device = DEVICE  # as an argument, becomes the device of each trial

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.rng.integers(low, high + 1))

    def number(self, low: float, high: float) -> float:
        return round(float(self.rng.uniform(low, high)), 2)

    def choice(self, options: Sequence[Choice]) -> Choice:
        return options[self.integer(0, len(options) - 1)]

    def sizes(self, count: int, low: int = 2, high: int = 5) -> list[int]:
        """All different, since equal sizes hide swapped axes."""
        options = np.arange(low, max(high + 1, low + count))
        return [int(size) for size in self.rng.choice(options, count, replace=False)]

    def integers(self, low: int, high: int, *shape: int) -> torch.Tensor:
        """int64, both ends included."""
        return torch.tensor(self.rng.integers(low, high + 1, shape))

    def distinct(self, *shape: int) -> torch.Tensor:
        """float32 whole numbers from 1 up, all different: easy to follow when they are moved."""
        count = prod(shape)
        values = self.rng.choice(max(99, count), count, replace=False) + 1
        return torch.tensor(values, dtype=torch.float32).reshape(shape)

    def floats(self, *shape: int, low: float = -3.0, high: float = 3.0) -> torch.Tensor:
        """float32 and all different. In the default range none is zero."""
        count = prod(shape)
        steps = 600 * 10 ** max(0, len(str(count // 600)) - (count < 600))
        places = np.delete(np.arange(steps + 1), steps // 2)
        values = low + (high - low) * self.rng.choice(places, count, replace=False) / steps
        return torch.tensor(values, dtype=torch.float32).reshape(shape)

    def weights(self, model: torch.nn.Module) -> dict[str, torch.Tensor]:
        """A state dict for the model, at a scale that keeps its activations near 1."""
        weights = {}
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point():
                scale = tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.3
                values = self.rng.normal(0, scale, tuple(tensor.shape))
                positive = name.endswith("running_var")
                tensor = torch.tensor(0.5 + abs(values) if positive else values).to(tensor.dtype)
            weights[name] = tensor
        return weights


@dataclass(frozen=True)
class Drafted:
    case: Case
    labels: Array | None


def case(
    edge: str = "",
    /,
    *,
    only_on: Literal["", "cpu", "device"] = "",
    keep_on_cpu: Sequence[str] = (),
    held_out: torch.Tensor | None = None,
    **arguments: Any,
) -> Drafted:
    """The answer's arguments, in order. `edge` completes "It goes wrong with ..."."""
    plain = {
        name: mapped(capture(value), partial(_as_input, name=name, moves=name not in keep_on_cpu))
        for name, value in arguments.items()
    }
    for name, value in plain.items():
        try:
            rebuild(mapped(value, lambda leaf: None), torch.device("cpu"), [])
        except (ValueError, SyntaxError):
            cure = "Use strings, numbers or tuples of them as keys."
            raise Refusal(f"`{name}` holds a dict key that is not plain data. {cure}") from None
    labels = capture(held_out)
    return Drafted(Case(plain, edge, only_on), labels if isinstance(labels, Array) else None)


def _as_input(value: Value, name: str, moves: bool) -> Value:
    if isinstance(value, Array):
        return replace(value, on_device=moves and not value.numpy)
    if isinstance(value, Compound | Opaque):
        raise Refusal(f"`{name}` holds {value.text}, but a case is plain data. Use a driver.")
    return value
