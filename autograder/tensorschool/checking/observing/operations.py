"""One name for each torch operation, however it is spelled, and names for groups of them."""

from collections.abc import Iterable
from functools import cache

import torch

from tensorschool.checking.judging.breaches import SYMBOLS


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


GROUPS = {
    "arithmetic": _names("add sub mul div floor_divide remainder pow neg positive"),
    "comparison": _names("eq ne lt le gt ge"),
    "logic": _names(
        "bitwise_and bitwise_or bitwise_xor bitwise_not logical_and logical_or logical_xor "
        "logical_not"
    ),
    "indexing": _names("getitem setitem"),
}
# These read a fact about a tensor, print it, or use it as a condition or as a Python index.
ALWAYS_ALLOWED = _names(
    "shape size dim ndim numel len dtype device layout is_cuda is_cpu get_device is_floating_point "
    "is_complex is_contiguous stride requires_grad set_grad_enabled repr format __bool__ __index__"
)

# Python's conversions give a Python value, so `int(x)` is not `x.int()`.
_CONVERSIONS = {"__bool__": "__bool__", "__index__": "__index__"} | dict.fromkeys(
    ["__int__", "__float__", "__complex__"], "item"
)
_OPERATORS = _names("add sub mul div truediv floordiv mod pow matmul and or xor lshift rshift")
_SYNONYMS = {
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "invert": "bitwise_not",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "pos": "positive",
    "reversed": "flip",
    "array": "numpy",
    "absolute": "abs",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "true_divide": "div",
    "multiply": "mul",
    "subtract": "sub",
    "rsub": "sub",
    "rmatmul": "matmul",
    "negative": "neg",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "not_equal": "ne",
    "expit": "sigmoid",
    "ger": "outer",
    "moveaxis": "movedim",
    "swapaxes": "transpose",
    "swapdims": "transpose",
    "row_stack": "vstack",
    "ndimension": "dim",
    "nelement": "numel",
} | {f"arc{name}": f"a{name}" for name in _names("sin cos tan tan2 sinh cosh tanh")}
_BY_SYMBOL = {symbol: name for name, symbol in SYMBOLS.items()}


@cache
def operation(spelling: str) -> str:
    """The one name of `Tensor.__rmul__`, `mul_`, `multiply` and `ops.aten.mul.Tensor`."""
    name = _BY_SYMBOL.get(spelling, spelling).split(".")[0]
    if name in _CONVERSIONS:
        return _CONVERSIONS[name]
    plain = name.strip("_")
    if name.startswith(("__r", "__i")) and plain[1:] in _OPERATORS:
        plain = plain[1:]
    plain = plain.removeprefix("special_").removeprefix("linalg_").removeprefix("fft_")
    plain = plain.removeprefix("safe_")
    return _SYNONYMS.get(plain, plain)


def expanded(names: Iterable[str]) -> frozenset[str]:
    """The operations that these names of operations and groups stand for."""
    return frozenset().union(*(GROUPS.get(name) or {operation(name)} for name in names))


@cache
def known() -> frozenset[str]:
    """Every operation of this version of torch."""
    owners = (
        torch,
        torch.Tensor,
        torch.autograd,
        torch.fft,
        torch.linalg,
        torch.special,
        torch.nn.functional,
        torch.nn.init,
        torch._C._nn,
    )
    return frozenset(operation(name) for owner in owners for name in dir(owner))
