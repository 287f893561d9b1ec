"""What a cell's code defines and what it depends on."""

import __future__

import ast
import linecache
import re
import symtable
import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

# What follows them is ordinary code, whose definitions the notebook goes on to use.
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*|(?<![^\n ])%time +(?=\w+ *=)")
_MAGIC_LINE = re.compile(
    r"^([ \t]*)((?:[\w, ]+= *)?(?:%\S|![^=\n]).*|\??[\w.]+\?+|\?+[\w.]+)$", re.MULTILINE
)
_MOST_MAGICS_AT_ONCE = 10
_REFLECTION = {"eval", "exec", "globals", "locals", "vars"}
# A kernel carries `from __future__` from cell to cell, and allows `await` outside a function.
_FLAGS = __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


@dataclass(frozen=True)
class Code:
    python: str = ""  # the source with its magics spelled as Python
    meaning: str = ""  # equal for sources that differ only in comments and spacing
    defines: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()  # by statements of their own, not inside `try` or `if`
    functions: frozenset[str] = frozenset()  # classes too
    valid: bool = False


@lru_cache(maxsize=4096)
def analyse(source: str) -> Code:
    python = _WRAPPING_MAGIC.sub("", source)
    code = _analyse(python) or _analyse(_without_magics(python))
    if code is None:
        named = re.findall(r"^(?:def +(\w+)|class +(\w+)|(\w+) *=)", source, re.MULTILINE)
        return Code(python, source.strip(), frozenset(map("".join, named)))
    return code


def _without_magics(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed

    transform = TransformerManager().transform_cell
    suspects = sum(not {"%", "!", "?"}.isdisjoint(line) for line in source.splitlines())
    try:
        if suspects <= _MOST_MAGICS_AT_ONCE or source.lstrip().startswith("%%"):
            return str(transform(source))
        # Line by line, since IPython's time grows with the square of the magics in a cell.
        return _MAGIC_LINE.sub(lambda m: m[1] + transform(m[2]).strip(), textwrap.dedent(source))
    except Exception:  # IPython raises all sorts on nonsense
        return source


def _analyse(python: str) -> Code | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(python)
            meaning = ast.dump(tree)
            table = symtable.symtable(python, "<cell>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    symbols = table.get_symbols()
    return Code(
        python,
        meaning,
        frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported()),
        frozenset(_globals_read(table)),
        frozenset(_bound(alias) for node in _import_statements(tree) for alias in node.names),
        frozenset(s.get_name() for s in symbols if s.is_namespace()),
        valid=True,
    )


def _import_statements(tree: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]


def _bound(alias: ast.alias) -> str:
    return (alias.asname or alias.name).split(".")[0]


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(_globals_read, table.get_children()))


def trimmed(sources: list[str], wanted: Iterable[int]) -> list[str]:
    """Each cell's source if the wanted cells depend on it, and else just the imports they use.

    A cell counts if it so much as mentions a variable that they read, since it might change it.
    Calling a function that they read does not count.
    """
    codes = [analyse(source) for source in sources]
    variables = frozenset().union(*(code.defines - code.imports for code in codes))
    functions = frozenset().union(*(code.functions for code in codes))
    chosen: set[int] = set()
    names: set[str] = set()
    fresh = set(wanted)
    while fresh:
        chosen |= fresh
        names.update(*(codes[index].reads for index in fresh))
        if names & _REFLECTION:
            return sources
        used = names & variables
        mentions = (code.defines | (code.reads - functions) for code in codes)
        fresh = {index for index, mentioned in enumerate(mentions) if used & mentioned} - chosen
    return [
        source if index in chosen else _imports(codes[index], frozenset(names))
        for index, source in enumerate(sources)
    ]


@lru_cache(maxsize=4096)
def _imports(code: Code, names: frozenset[str]) -> str:
    nodes = _import_statements(ast.parse(code.python)) if code.imports else []
    for node in nodes:
        node.names = [alias for alias in node.names if _bound(alias) in names or alias.name == "*"]
    return "\n".join(ast.unparse(node) for node in nodes if node.names)


def statements(source: str, filename: str) -> list[CodeType]:
    """Compiled one by one as a kernel does, with the lines at hand for tracebacks."""
    python = analyse(source).python
    linecache.cache[filename] = (len(python), None, python.splitlines(True), filename)
    body = ast.parse(python, filename).body
    return [compile(ast.Module([statement], []), filename, "exec", _FLAGS) for statement in body]
