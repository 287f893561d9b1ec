"""Finds the first way in which one observation differs from another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from tensorschool.checking.judging import distributions, exceptions, predictions, tolerance
from tensorschool.checking.model import Observation, Rules, Task
from tensorschool.checking.values import (
    Array,
    Compound,
    Draws,
    Fields,
    Items,
    Opaque,
    Other,
    Value,
    describe,
    key_name,
)

RESULT = "your result"


@dataclass(frozen=True)
class Difference:
    kind: str
    subject: str  # such as "your result" or "`fc.weight` in `step 2`"
    fact: str  # a sentence that says only what was seen
    expected: Value = None
    actual: Value = None
    wrong: Array | None = None  # which elements differ, where two tensors have the same shape


@dataclass(frozen=True)
class _Place:
    """A part of an observation, and how to compare it."""

    subject: str
    path: str  # as in `tolerance.float_leaves`
    rules: Rules
    margins: dict[str, bytes]

    def item(self, index: int) -> "_Place":
        subject = f"item {index} of {self.subject}"
        return _Place(subject, f"{self.path}/{index}", self.rules, self.margins)

    def field(self, key: str) -> "_Place":
        subject = f"`{key}`" if self.subject == RESULT else f"`{key}` in {self.subject}"
        return _Place(subject, f"{self.path}/{key}", self.rules, self.margins)

    def wrong(self, expected: Array | float, actual: Array | float) -> Array | None:
        """A mask of the elements that are out of tolerance, or None if there are none."""
        right = tolerance.within(expected, actual, self.rules, self.margins.get(self.path))
        return None if right.all() else Array("bool", right.shape, np.invert(right).tobytes())


def difference(task: Task, expected: Observation, actual: Observation) -> Difference | None:
    if task.prediction:
        fact = predictions.mismatch(expected.result, actual.result)
        return Difference("prediction", "", fact) if fact else None
    return next(_differences(task.rules, expected, actual), None)


def _differences(rules: Rules, expected: Observation, actual: Observation) -> Iterator[Difference]:
    if expected.failure or actual.failure:
        if exceptions.essence(expected.failure) != exceptions.essence(actual.failure):
            yield Difference("exception", "", exceptions.report(actual.failure))
        return
    margins, values_only = expected.margins, Rules(tolerance=rules.tolerance)
    yield from _values(_Place(RESULT, "/result", rules, margins), expected.result, actual.result)
    for name in expected.changed | actual.changed:
        place = _Place(f"`{name}` after the call", f"/changed/{name}", values_only, margins)
        if name in expected.changed and name in actual.changed:
            yield from _values(place, expected.changed[name], actual.changed[name])
        else:
            fact = f"Your code changed its argument `{name}`, which the caller still needs."
            yield Difference("changed", place.subject, fact, actual=actual.changed.get(name))
    for name in sorted(set(expected.replaced) ^ set(actual.replaced)):
        fact = f"`{name}` was given new memory, so its views would not see the update."
        yield Difference("replaced", "", fact)
    for name, gradient in expected.gradients.items():
        place = _Place(f"the gradient of `{name}`", f"/gradients/{name}", values_only, margins)
        yield from _values(place, gradient, actual.gradients.get(name))


def sentence(subject: str, predicate: str) -> str:
    return f"{subject[:1].upper()}{subject[1:]} {predicate}"


def _values(place: _Place, expected: Value, actual: Value) -> Iterator[Difference]:
    subject = place.subject

    def found(kind: str, predicate: str, wrong: Array | None = None) -> Difference:
        return Difference(kind, subject, sentence(subject, predicate), expected, actual, wrong)

    def instead(kind: str) -> Difference:
        return found(kind, f"is {describe(actual)}, but should be {describe(expected)}.")

    if isinstance(expected, Other) and isinstance(actual, Other | Compound | Opaque):
        if expected.text != actual.text:
            yield instead("values" if isinstance(actual, Other) else "type")
    elif type(expected) is not type(actual):
        yield instead("type")
    elif isinstance(expected, Opaque):
        yield found("type", f"is {describe(actual)}, which cannot be compared.")
    elif isinstance(expected, Compound) and isinstance(actual, Compound):
        if expected.text != actual.text:
            yield instead("type")
        else:
            yield from _values(place, expected.content, actual.content)
    elif isinstance(expected, Array | Draws) and isinstance(actual, Array | Draws):
        if expected.numpy != actual.numpy:
            yield instead("type")
        else:
            wrong = _wrong_elements(place, expected, actual)
            for kind, predicate in _arrays(place.rules, expected, actual, wrong):
                yield found(kind, predicate, wrong)
    elif isinstance(expected, Items) and isinstance(actual, Items):
        if len(expected.items) != len(actual.items):
            yield found("length", f"has {len(actual.items)} items, not {len(expected.items)}.")
        for index, pair in enumerate(zip(expected.items, actual.items, strict=False)):
            yield from _values(place.item(index), *pair)
    elif isinstance(expected, Fields) and isinstance(actual, Fields):
        want = _keyed_like(actual, expected).fields
        for key, part in want.items():
            if key in actual.fields:
                yield from _values(place.field(key), part, actual.fields[key])
            else:
                yield found("keys", f"lacks the key `{key}`.")
        for key in sorted(actual.fields.keys() - want.keys()):
            yield found("keys", f"has the key `{key}`, which does not belong.")
    elif isinstance(expected, float) and isinstance(actual, float):
        if expected != actual and place.wrong(expected, actual):
            yield found("values", f"is {actual:.6g}, but should be {expected:.6g}.")
    elif isinstance(expected, bool) and expected != actual and subject != RESULT:
        # A driver's findings are statements, such as {"every image appears once": True}.
        should = "should be true, and is not" if expected else "should be false, and is not"
        yield Difference("values", subject, sentence(subject, f"{should}."))
    elif expected != actual:
        yield found("values", f"is {actual!r}, but should be {expected!r}.")


def _keyed_like(actual: Fields, expected: Fields) -> Fields:
    """The expected dict. Where the types of its keys are unknown, they follow the actual one."""
    if not expected.untyped_keys:
        return expected
    fields = {k if k in actual.fields else key_name(k): v for k, v in expected.fields.items()}
    return replace(expected, fields=fields)


def _wrong_elements(place: _Place, expected: Value, actual: Value) -> Array | None:
    if not (isinstance(expected, Array) and isinstance(actual, Array)):
        return None
    identical = expected.dtype == actual.dtype and expected.data == actual.data
    return None if identical or expected.shape != actual.shape else place.wrong(expected, actual)


def _arrays(
    rules: Rules, expected: Array | Draws, actual: Array | Draws, wrong: Array | None
) -> Iterator[tuple[str, str]]:
    if expected.shape != actual.shape:
        yield "shape", f"has shape {actual.shape}, but should have {expected.shape}."
        return
    if expected.dtype != actual.dtype:
        yield "dtype", f"has dtype {actual.dtype}, but should have {expected.dtype}."
    if isinstance(expected, Draws) and isinstance(actual, Draws):
        if mismatch := distributions.mismatch(expected, actual):
            yield "distribution", mismatch
    elif isinstance(expected, Array) and isinstance(actual, Array):
        if wrong and wrong.numbers.size == 1:
            got, want = actual.numbers.item(), expected.numbers.item()
            yield "values", f"is {got:.7g}, but should be {want:.7g}."
        elif wrong:
            yield "values", f"is wrong in {wrong.numbers.sum()} of {wrong.numbers.size} places."
        yield from _memory_and_graph(rules, expected, actual)
    if expected.on_device != actual.on_device:
        here, there = ("the device", "the CPU") if actual.on_device else ("the CPU", "the device")
        yield "device", f"is on {here}, but should be on {there}."


def _memory_and_graph(rules: Rules, expected: Array, actual: Array) -> Iterator[tuple[str, str]]:
    """Checks the rules on memory and the graph. Each is a comparison, so mistakes match too."""
    view_of, returns = rules.view_of, rules.returns
    if view_of and (view_of in expected.shares) != (view_of in actual.shares):
        yield "view", f"has the right values, but is a copy. It should share `{view_of}`'s memory."
    if rules.copy and expected.shares != actual.shares:
        shared = " and ".join(f"`{name}`" for name in actual.shares)
        yield "copy", f"shares memory with {shared}, so writing to one would change the other."
    if returns and expected.same_as != actual.same_as:
        yield "identity", f"has the right values, but is another object than `{returns}` itself."
    if rules.contiguous and bool(expected.strides) != bool(actual.strides):
        yield "strides", f"is not contiguous: its strides are {actual.strides}."
    if rules.graph and expected.requires_grad != actual.requires_grad:
        if actual.requires_grad:
            yield "graph", "is still attached to the graph: it requires grad, and should not."
        else:
            yield "graph", "is cut from the graph, so no gradient can flow back through it."
