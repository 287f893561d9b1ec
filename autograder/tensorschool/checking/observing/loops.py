"""Decides whether something that an answer repeats is a loop over a tensor's size.

The watch measures *runs*: how often one place repeated in a row. A run is the trips of one
execution of a loop, the calls of one recursion, or the calls that one use of `map` makes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tensorschool.checking.model import Case
from tensorschool.checking.values import Array, Fields, Items, Value, arrays


@dataclass(frozen=True)
class Measured:
    """One trial: its case, its result, and the longest run at each place."""

    case: Case
    result: Value
    runs: Mapping[Hashable, int]

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        values = (*self.case.arguments.values(), self.result)
        return [array.shape for value in values for array in arrays(value)]

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(len(v.shape) for v in self.case.arguments.values() if isinstance(v, Array))

    @property
    def lengths(self) -> dict[str, int]:
        """The length of each argument that is a list, tuple, dict or string."""
        lengths = {}
        for name, value in self.case.arguments.items():
            if isinstance(value, Items | Fields):
                lengths[name] = len(value.items if isinstance(value, Items) else value.fields)
            elif isinstance(value, str):
                lengths[name] = len(value)
        return lengths


def growing_places(trials: Sequence[Measured]) -> Iterator[Hashable]:
    """The places whose runs vary between cases, and are too long to be over dimensions.

    A run may be as long as a tensor's rank, or one longer than an argument such as `dims`. Only
    cases of equal ranks are compared, and a branch may move a run between two nearby values.
    """
    settings = _settings(trials)
    runs: dict[tuple[object, Hashable], set[int]] = defaultdict(set)
    too_long = set()
    for trial in trials:
        lengths = [length + 1 for name, length in trial.lengths.items() if name in settings]
        explained = max([*lengths, *map(len, trial.shapes)], default=0)
        for place, run in trial.runs.items():
            runs[trial.ranks, place].add(run)
            if run > explained:
                too_long.add((trial.ranks, place))
    for (ranks, place), seen in runs.items():
        if (ranks, place) in too_long and (len(seen) > 2 or max(seen) - min(seen) > 3):
            yield place


def _settings(trials: Sequence[Measured]) -> set[str]:
    """The arguments whose length varies between cases, and is not always that of a dimension.

    A list with one label for each row is no setting: a loop over it is a loop over rows.
    """
    lengths: dict[str, set[int]] = defaultdict(set)
    independent = set()
    for trial in trials:
        sizes = {size for shape in trial.shapes for size in shape}
        for name, length in trial.lengths.items():
            lengths[name].add(length)
            if length not in sizes:
                independent.add(name)
    return {name for name in independent if len(lengths[name]) > 1}
