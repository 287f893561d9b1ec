"""Finds the first way in which one observation differs from another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tensorschool.checking.judging import distributions, exceptions, predictions
from tensorschool.checking.model import Observation, Rules, Task
from tensorschool.checking.values import Array, Draws, Fields, Items, Numbers, Value, describe

# Some hundreds of roundings in float32, a few in the short formats, and in float64 enough for a
# constant that was rounded to float32.
_TOLERANCES = {"float64": 1e-6, "complex128": 1e-6, "float16": 4e-3, "bfloat16": 3e-2}
_TOLERANCE = 1e-4

RESULT = "your result"


@dataclass(frozen=True)
class Difference:
    kind: str
    subject: str  # such as "your result" or "`fc.weight` in `step 2`"
    fact: str  # a sentence that says only what was seen
    expected: Value = None
    actual: Value = None


def close(expected: Numbers, actual: Numbers, tolerance: float) -> Numbers:
    """Element by element. Cancellation makes small results inherit the error of typical ones."""
    if expected.dtype.kind in "biu" and actual.dtype.kind in "biu":
        return np.asarray(expected == actual)
    with np.errstate(all="ignore"):
        expected, actual = expected * np.float64(1), actual * np.float64(1)
        finite = np.abs(expected[np.isfinite(expected)])
        typical = max(1.0, finite.mean()) if finite.size else 1.0
        return np.asarray(np.isclose(actual, expected, tolerance, tolerance * typical, True))


def tolerance_for(dtype: str, rules: Rules) -> float:
    return _TOLERANCES.get(dtype, _TOLERANCE) if rules.tolerance is None else rules.tolerance


def difference(task: Task, expected: Observation, actual: Observation) -> Difference | None:
    if expected == actual:
        return None
    if task.prediction:
        fact = predictions.mismatch(expected.result, actual.result)
        return Difference("prediction", "", fact) if fact else None
    return next(_differences(task.rules, expected, actual), None)


def _differences(rules: Rules, expected: Observation, actual: Observation) -> Iterator[Difference]:
    if expected.failure or actual.failure:
        if exceptions.essence(expected.failure) != exceptions.essence(actual.failure):
            yield Difference("exception", "", exceptions.report(actual.failure))
        return
    yield from _values(rules, RESULT, expected.result, actual.result)
    for name in expected.changed | actual.changed:
        subject = f"`{name}` after the call"
        if name in expected.changed and name in actual.changed:
            yield from _values(Rules(), subject, expected.changed[name], actual.changed[name])
        else:
            fact = f"Your code changed its argument `{name}`, which the caller still needs."
            yield Difference("changed", subject, fact, actual=actual.changed.get(name))
    for name in sorted(set(expected.replaced) ^ set(actual.replaced)):
        fact = f"`{name}` was given new memory, so its views would not see the update."
        yield Difference("replaced", "", fact)
    for name, gradient in expected.gradients.items():
        plain = Rules(tolerance=rules.tolerance)
        yield from _values(plain, f"the gradient of `{name}`", gradient, actual.gradients.get(name))


def sentence(subject: str, predicate: str) -> str:
    return f"{subject[:1].upper()}{subject[1:]} {predicate}"


def _values(rules: Rules, subject: str, expected: Value, actual: Value) -> Iterator[Difference]:
    def found(kind: str, predicate: str) -> Difference:
        return Difference(kind, subject, sentence(subject, predicate), expected, actual)

    def inside(part: str) -> str:
        return part if subject == RESULT else f"{part} in {subject}"

    instead = f"is {describe(actual)}, but should be {describe(expected)}."
    if type(expected) is not type(actual):
        yield found("type", instead)
    elif isinstance(expected, Array | Draws) and isinstance(actual, Array | Draws):
        if expected.numpy != actual.numpy:
            yield found("type", instead)
        else:
            yield from (found(*problem) for problem in _arrays(rules, expected, actual))
    elif isinstance(expected, Items) and isinstance(actual, Items):
        if len(expected.items) != len(actual.items):
            yield found("length", f"has {len(actual.items)} items, not {len(expected.items)}.")
        for index, pair in enumerate(zip(expected.items, actual.items, strict=False)):
            where = f"item {index} of {subject}"
            yield from _values(rules, where, *pair)
    elif isinstance(expected, Fields) and isinstance(actual, Fields):
        for key, part in expected.fields.items():
            if key in actual.fields:
                yield from _values(rules, inside(f"`{key}`"), part, actual.fields[key])
            else:
                yield found("keys", f"lacks the key `{key}`.")
        for key in sorted(actual.fields.keys() - expected.fields.keys()):
            yield found("keys", f"has the key `{key}`, which does not belong.")
    elif isinstance(expected, float):
        if not close(np.array(expected), np.array(actual), tolerance_for("float32", rules)):
            yield found("values", f"is {actual:.6g}, but should be {expected:.6g}.")
    elif isinstance(expected, bool) and expected != actual and subject != RESULT:
        # A driver's findings are statements, such as {"every image appears once": True}.
        should = "should be true, and is not" if expected else "should be false, and is not"
        yield Difference("values", subject, sentence(subject, f"{should}."))
    elif expected != actual:
        plain = isinstance(expected, int | str)
        yield found("values", f"is {actual!r}, but should be {expected!r}." if plain else instead)


def _arrays(
    rules: Rules, expected: Array | Draws, actual: Array | Draws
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
        if expected.data != actual.data:
            right = close(expected.numbers, actual.numbers, tolerance_for(expected.dtype, rules))
            if right.size == 1 and not right.all():
                got, want = actual.numbers.item(), expected.numbers.item()
                yield "values", f"is {got:.7g}, but should be {want:.7g}."
            elif not right.all():
                yield "values", f"is wrong in {(~right).sum()} of {right.size} places."
        yield from _memory_and_graph(rules, expected, actual)
    if expected.on_device != actual.on_device:
        here, there = ("the device", "the CPU") if actual.on_device else ("the CPU", "the device")
        yield "device", f"is on {here}, but should be on {there}."


def _memory_and_graph(rules: Rules, expected: Array, actual: Array) -> Iterator[tuple[str, str]]:
    """Each rule is put as "the same as expected", so that it also serves to match mistakes."""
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
