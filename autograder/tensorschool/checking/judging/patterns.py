"""Finds a pattern, such as a wrong sign, in a wrong result that matches no known mistake."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from tensorschool.checking.judging.compare import Difference, sentence
from tensorschool.checking.judging.tolerance import close, typical
from tensorschool.checking.model import Case
from tensorschool.checking.values import Array, Numbers, Value

Inputs = dict[str, Numbers]


def _same(one: Numbers, other: Numbers) -> bool:
    return one.shape == other.shape and bool(close(one, other, 1e-4, 1e-4 * typical(one)).all())


def _not_finite(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    given_finite = all(np.isfinite(numbers).all() for numbers in (want, *inputs.values()))
    if given_finite and not np.isfinite(got).all():
        return "holds nan or inf, which come from overflow, 0/0 or the log or root of a negative."
    return ""


def _unchanged(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    names = [name for name, numbers in inputs.items() if _same(numbers, got)]
    return f"is just `{names[0]}` as it came in." if names else ""


def _size_one_axis(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    if want.ndim == got.ndim or not _same(want.squeeze(), got.squeeze()):
        return ""
    change = "has lost an axis" if got.ndim < want.ndim else "has an extra axis"
    return f"holds the right values, but {change} of size 1."


def _transposed(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    orders = permutations(range(got.ndim)) if want.ndim == got.ndim <= 5 else []
    if not any(_same(want, got.transpose(order)) for order in orders):
        return ""
    if got.ndim == 2:
        return "is transposed: its rows should be its columns."
    return "holds the right values, with its axes in another order."


def _regrouped(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    same = _same(want.ravel(), got.ravel())
    return "holds the right values in the right order, but in another shape." if same else ""


def _reordered(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    same = _same(np.sort(want, axis=None), np.sort(got, axis=None))
    return "holds the right values, but in another order." if same else ""


def _other_axis(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    reductions: list[Callable[..., Any]] = [np.sum, np.mean, np.max, np.min, np.prod]
    reductions += [np.argmax, np.argmin, np.std, np.var, np.linalg.norm]
    reductions += [partial(np.var, ddof=1), partial(np.std, ddof=1)]
    for name, numbers in inputs.items():
        axes = [*range(numbers.ndim), None]
        for reduce in reductions if numbers.size else []:
            reduced = {axis: np.ravel(reduce(numbers, axis=axis)) for axis in axes}
            wanted = [axis for axis in axes if _same(want.ravel(), reduced[axis])]
            used = [axis for axis in axes if _same(got.ravel(), reduced[axis])]
            if wanted and used and wanted != used:
                over = "all axes" if used[0] is None else f"axis {used[0]}"
                return f"is reduced over {over} of `{name}`, which is not the axis asked for."
    return ""


def _one_too_many(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    if want.ndim != got.ndim or np.abs(np.subtract(want.shape, got.shape)).sum() != 1:
        return ""
    axis = int(np.flatnonzero(np.subtract(want.shape, got.shape))[0])
    longer, shorter = (got, want) if got.shape[axis] > want.shape[axis] else (want, got)
    for end, index in (("end", -1), ("start", 0)):
        if _same(shorter, np.delete(longer, index, axis)):
            amount = "too long" if longer is got else "too short"
            return f"has matching values, but its axis {axis} is one {amount} at the {end}."
    return ""


def _all_zero(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    return "is all zeros." if got.size and not got.any() and want.any() else ""


def _offset(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    if want.shape != got.shape or not want.size:
        return ""
    offset = (got - want).mean()
    if not _same(want + offset, got):
        return ""
    where = " everywhere" * (want.size > 1)
    return f"is too {'high' if offset > 0 else 'low'} by {abs(offset):.4g}{where}."


def _factor(want: Numbers, got: Numbers, inputs: Inputs) -> str:
    if want.shape != got.shape or not want.any():
        return ""
    factor = (got * want).sum() / (want * want).sum()
    if not factor or not _same(want, got / factor):
        return ""
    if abs(factor + 1) < 1e-4:
        return "has the wrong sign everywhere."
    return f"is the expected one times a constant, here {factor:.4g}."


_PATTERNS = (
    _not_finite,
    _size_one_axis,
    _transposed,
    _unchanged,
    _regrouped,
    _other_axis,
    _reordered,
    _one_too_many,
    _all_zero,
    _offset,
    _factor,
)


def _numbers(value: Value) -> Numbers | None:
    if isinstance(value, Array):
        return None if "complex" in value.dtype else value.numbers.astype(float)
    return np.array(float(value)) if type(value) in (int, float) else None  # type: ignore[arg-type]


def pattern(failures: list[tuple[Case, Difference]]) -> str:
    """A sentence about the first failure that is also true of all the others, or nothing.

    One small case fits many patterns by chance, so a pattern needs a second case or a larger one.
    """
    samples = []
    for case, found in failures:
        want, got = _numbers(found.expected), _numbers(found.actual)
        if found.kind not in ("shape", "values") or want is None or got is None:
            continue
        given = {name: _numbers(v) for name, v in case.arguments.items() if isinstance(v, Array)}
        samples.append((want, got, {name: v for name, v in given.items() if v is not None}))
    if len(samples) < len(failures):
        return ""
    with warnings.catch_warnings(action="ignore"):
        if _same(*samples[0][:2]):  # too fine a difference for any pattern to explain
            return ""
        for describe in _PATTERNS:
            if not describe(*samples[0]):
                continue
            texts = [describe(*sample) for sample in samples]
            varied = any(len(np.unique(want)) > 2 for want, _, _ in samples)
            if all(texts) and (varied or len(texts) > 1 == len(set(texts))):
                return sentence(failures[0][1].subject, texts[0])
    return ""
