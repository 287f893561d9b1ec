"""Compares random draws by their distribution.

For n independent draws, the chance that their empirical distribution is anywhere more than
eps from the true one is at most 2e * exp(-2 n eps^2) (the Dvoretzky-Kiefer-Wolfowitz inequality,
with the factor e that lets each draw have its own distribution). `_slack` sets that to 1e-10.
An array is compared through four sketches, on two sides, so a sound sampler fails one array with
a chance under 8e-10, and a check of up to 1,000 arrays under once in a million runs.
"""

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
)

_RISK = 1e-10


def as_draws(first: Value, second: Value, parts: bool | tuple[str, ...]) -> Value:
    """Replaces the random arrays in the results of two calls by sketches."""
    if isinstance(first, Fields) and isinstance(second, Fields):
        return Fields(
            {
                key: as_draws(part, second.fields.get(key), True)
                if parts is True or key in (parts or ())
                else part
                for key, part in first.fields.items()
            }
        )
    if isinstance(first, Items) and isinstance(second, Items):
        pairs = zip(first.items, second.items, strict=False)
        return Items(tuple(as_draws(one, other, parts) for one, other in pairs), first.is_list)
    if not isinstance(first, Array):
        return first
    values = first.numbers.real.astype("float32").ravel()
    half = len(values) // 2
    samples = {
        "values": values,
        "neighbours": values[0 : 2 * half : 2] - values[1::2],
        "halves": values[:half] - values[half : 2 * half],
    }
    if isinstance(second, Array) and second.shape == first.shape:
        samples["calls"] = values - second.numbers.real.astype("float32").ravel()
    sketches = {name: _sketch(sample) for name, sample in samples.items() if len(sample)}
    return Draws(first.dtype, first.shape, first.numpy, first.on_device, sketches)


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
    return ""


def _summary(sketch: Sketch) -> str:
    values = sketch.quantiles.astype(float)
    return (
        f"a mean near {values.mean():.3g}, a standard deviation near {values.std():.3g} "
        f"and values from about {values[0]:.3g} to {values[-1]:.3g}"
    )
