"""Compares random draws by their distribution.

For n independent draws, the chance that their empirical distribution is anywhere more than
eps from the true one is at most 2e * exp(-2 n eps^2) (the Dvoretzky-Kiefer-Wolfowitz inequality,
with the factor e that lets each draw have its own distribution). `_slack` sets that to 1e-10.
An array is compared through four sketches, on two sides: a risk under 8e-10.

Three statistics must also vary from call to call. Over 8 calls, each one's variance is close to
chi-squared with 7 degrees of freedom, so the ratio of a sound answer's to the reference's is below
r with a chance of about 19 r^3.5. `_TOO_EXACT` sets that to 3e-11. So a sound sampler fails one
array with a chance under 1e-9, and a check of up to 1,000 arrays under once in a million runs.
"""

from collections.abc import Sequence
from math import ceil, e, log, sqrt

import numpy as np

from tensorschool.checking.values import (
    QUANTILES,
    Array,
    Draws,
    Fields,
    Items,
    Numbers,
    Sketch,
    Value,
    Variation,
)

CALLS = 8
_RISK = 1e-10
_TOO_EXACT = 4e-4
_LEAST_RATIO = 0.01  # below this, the reference itself holds the statistic fixed
_LEAST_COUNT = (
    1000  # below this, the statistic may be far from normal, as a count of rare events is
)
_STATISTICS = {
    "mean": "mean",
    "spread": "standard deviation",
    "balance": "number of values below the median",
}


def as_draws(first: Value, later: Sequence[Value], parts: bool | tuple[str, ...]) -> Value:
    """Replaces the random arrays in the first call's result by summaries of all the calls."""
    if isinstance(first, Fields):
        dicts = [result.fields for result in later if isinstance(result, Fields)]
        return Fields(
            {
                key: as_draws(part, [fields.get(key) for fields in dicts], True)
                if parts is True or key in (parts or ())
                else part
                for key, part in first.fields.items()
            }
        )
    if isinstance(first, Items):
        lists = [result.items for result in later if isinstance(result, Items)]
        items = (
            as_draws(item, [one[index] for one in lists if index < len(one)], parts)
            for index, item in enumerate(first.items)
        )
        return Items(tuple(items), first.is_list)
    if not isinstance(first, Array):
        return first
    alike = [call for call in later if isinstance(call, Array) and call.shape == first.shape]
    calls = np.stack([call.numbers.real.astype("float32").ravel() for call in (first, *alike)])
    values, half = calls[0], calls.shape[1] // 2
    samples = {
        "values": values,
        "neighbours": values[0 : 2 * half : 2] - values[1::2],
        "halves": values[:half] - values[half : 2 * half],
    }
    if alike:
        samples["calls"] = values - calls[1]
    sketches = {name: _sketch(sample) for name, sample in samples.items() if len(sample)}
    variations = _variations(calls) if len(calls) == CALLS and len(values) >= _LEAST_COUNT else {}
    return Draws(first.dtype, first.shape, first.numpy, first.on_device, sketches, variations)


def _variations(calls: Numbers) -> dict[str, Variation]:
    """Each statistic is a sum over the elements. Independent terms' variances add up to its own."""
    with np.errstate(all="ignore"):
        centred = calls - calls.mean(dtype="float64").astype("float32")
        centred /= np.abs(centred).max() or 1  # so that fourth powers stay in range
        below = (calls < np.quantile(calls[0], 0.5, method="lower")).astype("float32")
        terms = {"mean": centred, "spread": centred * centred, "balance": below}
        return {name: _variation(values) for name, values in terms.items()}


def _variation(terms: Numbers) -> Variation:
    deviations = terms - terms.mean(0)
    squares = deviations * deviations
    total = float(squares.sum(dtype="float64"))
    fourth_powers = float((squares * squares).sum(dtype="float64"))
    if not fourth_powers > 0:
        return Variation(0.0, 0.0)
    sums = terms.sum(1, dtype="float64")
    return Variation(float(sums.var() * CALLS / total), total**2 / fourth_powers / CALLS)


def _sketch(sample: Numbers) -> Sketch:
    places = ((np.arange(QUANTILES) + 0.5) * len(sample) / QUANTILES).astype(int)
    return Sketch(len(sample), np.sort(sample)[places].tobytes())


def _slack(count: int) -> float:
    return sqrt(log(2 * e / _RISK) / (2 * count))


def _agree(expected: Sketch, actual: Sketch) -> bool:
    want, got = expected.quantiles, actual.quantiles
    if np.isfinite(want).all() and not np.isfinite(got).all():
        return False
    shift = ceil(2 * _slack(expected.count) * QUANTILES) + 2
    rounding = 1e-5 * np.abs(want).max()
    too_low = got[shift:] < want[:-shift] - rounding
    too_high = got[:-shift] > want[shift:] + rounding
    return not (too_low.any() or too_high.any())


def mismatch(expected: Draws, actual: Draws) -> str:
    """What tells the two apart, to follow the subject of a sentence. Empty if nothing does."""
    for name, want in expected.sketches.items():
        got = actual.sketches.get(name)
        if got is not None and _agree(want, got):
            continue
        if got is None:
            return "changes its shape from one call to the next."
        if name == "values":
            return f"has {_summary(got)}, where the distribution asked for has {_summary(want)}."
        if name != "calls":
            return "has the right values overall, but they are not independent of one another."
        if not got.quantiles.any():
            return "is the same on every call, where each call should draw afresh."
        return "depends on the previous call's, where each call should draw afresh."
    for name, varies in expected.variations.items():
        if _too_exact(varies, actual.variations.get(name)):
            return (
                f"has almost exactly the same {_STATISTICS[name]} on every call. With independent "
                "draws, it changes a little from call to call."
            )
    return ""


def _too_exact(expected: Variation, actual: Variation | None) -> bool:
    ratio = min(expected.ratio, 1.0)
    if actual is None or ratio * min(expected.count, actual.count) < _LEAST_COUNT:
        return False
    return ratio >= _LEAST_RATIO and actual.ratio < _TOO_EXACT * ratio


def _summary(sketch: Sketch) -> str:
    values = sketch.quantiles.astype(float)
    return (
        f"a mean near {values.mean():.3g}, a standard deviation near {values.std():.3g} "
        f"and values from about {values[0]:.3g} to {values[-1]:.3g}"
    )
