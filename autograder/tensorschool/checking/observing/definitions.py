"""Reads the source of the functions that an answer is made of."""

import ast
import linecache
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache
from hashlib import sha256
from types import CodeType

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@lru_cache(maxsize=64)
def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def statements_around(code: CodeType) -> list[ast.stmt]:
    """The top-level statements on the code's first line. None, if its source is not known."""
    tree = _parsed("".join(linecache.getlines(code.co_filename)))
    line = code.co_firstlineno
    return [node for node in tree.body if _first_line(node) <= line <= (node.end_lineno or 0)]


def digest(code: CodeType) -> str:
    """A digest of the definition that holds the code, or "" if its source is not known.

    Comments, spacing and the version of Python do not change it, so a record can hold it.
    """
    statements = statements_around(code)
    return sha256(repr(_plain(statements)).encode()).hexdigest()[:16] if statements else ""


def _plain(node: object) -> object:
    if isinstance(node, list):
        return [_plain(part) for part in node]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
    return type(node).__name__, [(name, _plain(value)) for name, value in fields.items()]


def count_lines(codes: Collection[CodeType]) -> int:
    """The number of statements in these functions, without docstrings. A lambda counts as one."""
    functions = {function for code in codes for function in functions_at(code)}
    unread = sum(_lines_by_bytecode(code) for code in codes if not statements_around(code))
    inner = {node for outer in functions for node in ast.walk(outer) if node is not outer}
    return sum(map(_length, functions - inner)) + unread


def _lines_by_bytecode(code: CodeType) -> int:
    """For code without a known source, such as what `exec` or a `%%time` cell compiled."""
    if "<locals>" in code.co_qualname:
        return 0
    lines = {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}
    return max(1, len(lines))


def functions_at(code: CodeType) -> Iterator[Function]:
    for statement in statements_around(code):
        for node in ast.walk(statement):
            named = getattr(node, "name", "<lambda>") == code.co_name
            if isinstance(node, Function) and named and _first_line(node) == code.co_firstlineno:
                yield node


def _length(function: Function) -> int:
    if isinstance(function, ast.Lambda):
        return 1
    statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt)][1:]
    return sum(
        not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant)) for s in statements
    )
