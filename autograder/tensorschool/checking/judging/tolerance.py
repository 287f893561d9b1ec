"""Decides whether two floating-point results are close enough. See docs/comparing.md.

An element may differ by `tolerance * |expected| + margin`. The margin covers cancellation. It is
measured for each element when an exercise is built (`authoring/expected.py`), and is
`default_margin` wherever that was not needed.
"""

import numpy as np

from tensorschool.checking.model import Observation, Rules
from tensorschool.checking.values import Array, Fields, Numbers, Value, leaves

# Some hundreds of roundings in float32, a few in the short formats, and in float64 enough for a
# constant that was rounded to float32.
_TOLERANCES = {"float64": 1e-6, "complex128": 1e-6, "float16": 4e-3, "bfloat16": 3e-2}
FLOAT32_TOLERANCE = 1e-4
# Below these, a format has lost most of its digits, and a device may round to zero.
_SMALLEST = {"float64": 1e-307, "complex128": 1e-307, "float16": 2.4e-7}
_FLOAT32_SMALLEST = 1.2e-38


def compared(observation: Observation) -> Fields:
    """All the values in an observation that are compared."""
    changed, gradients = Fields(observation.changed), Fields(observation.gradients)
    return Fields({"result": observation.result, "changed": changed, "gradients": gradients})


def is_floating(value: Value) -> bool:
    return isinstance(value, float) or isinstance(value, Array) and value.numbers.dtype.kind in "fc"


def float_leaves(observation: Observation) -> dict[str, Array | float]:
    """The floating-point tensors and Python floats, by the paths that their margins have."""
    return {
        path: leaf
        for path, leaf in leaves(compared(observation))
        if isinstance(leaf, Array | float) and is_floating(leaf)
    }


def numbers_of(value: Array | float) -> Numbers:
    """Floats come in double precision, so that arithmetic on them adds no error."""
    numbers = value.numbers if isinstance(value, Array) else np.array(value)
    with np.errstate(all="ignore"):
        return np.asarray(numbers * np.float64(1)) if is_floating(value) else numbers


def dtype_of(value: Array | float) -> str:
    """A Python float counts as float32, since it usually comes from `.item()`."""
    return value.dtype if isinstance(value, Array) else "float32"


def tolerance_for(value: Array | float, rules: Rules) -> float:
    default = _TOLERANCES.get(dtype_of(value), FLOAT32_TOLERANCE)
    return default if rules.tolerance is None else rules.tolerance


def typical(numbers: Numbers) -> float:
    """The median of the different finite magnitudes, so that a mask's value counts only once."""
    sizes = np.unique(np.abs(numbers[np.isfinite(numbers)]))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def default_margin(expected: Numbers, tolerance: float) -> float:
    return tolerance * max(1.0, typical(expected))


def packed(margins: Numbers) -> bytes:
    """Margins rounded up to powers of the square root of 2, which compress well."""
    return np.asarray(np.ceil(2 * np.log2(np.clip(margins, 1e-307, 1e307))), "<i2").tobytes()


def close(expected: Numbers, actual: Numbers, tolerance: float, margin: Numbers | float) -> Numbers:
    """Element by element. A nan or an infinity is close only to itself."""
    if expected.dtype.kind in "biu" and actual.dtype.kind in "biu":
        return np.asarray(expected == actual)
    with np.errstate(all="ignore"):
        return np.asarray(np.isclose(actual, expected, tolerance, margin, equal_nan=True))


def within(
    expected: Array | float, actual: Array | float, rules: Rules, margins: bytes | None
) -> Numbers:
    """Which elements are right. The two values have the same shape; `margins` are `packed`."""
    want, tolerance = numbers_of(expected), tolerance_for(expected, rules)
    margin: Numbers | float
    if margins is None or len(margins) != 2 * want.size:
        margin = default_margin(want * 1.0, tolerance)
    else:
        margin = 2.0 ** (np.frombuffer(margins, "<i2").reshape(want.shape) / 2)
        margin += _SMALLEST.get(dtype_of(expected), _FLOAT32_SMALLEST)
    return close(want, numbers_of(actual), tolerance, margin)
