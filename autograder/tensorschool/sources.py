"""What a cell's code defines and what it depends on."""

import ast
import linecache
import re
import symtable
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

# Their bodies are ordinary code, whose definitions the notebook goes on to use.
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*")
_REFLECTION = {"eval", "exec", "globals", "locals", "vars"}


@dataclass(frozen=True)
class Code:
    python: str = ""  # the source with its magics spelled as Python
    meaning: str = ""  # equal for sources that differ only in comments and spacing
    defines: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()  # classes too
    valid: bool = False


@lru_cache(maxsize=4096)
def analyse(source: str) -> Code:
    python = _WRAPPING_MAGIC.sub("", source)
    code = _analyse(python)
    if code is None:
        from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed

        try:
            code = _analyse(TransformerManager().transform_cell(python))
        except (SyntaxError, RuntimeError):
            code = None
    if code is None:
        named = re.findall(r"^(?:def +(\w+)|class +(\w+)|(\w+) *=)", source, re.MULTILINE)
        return Code(python, source.strip(), frozenset(map("".join, named)))
    return code


def _analyse(python: str) -> Code | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            meaning = ast.dump(ast.parse(python))
            table = symtable.symtable(python, "<cell>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    symbols = table.get_symbols()
    return Code(
        python,
        meaning,
        frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported()),
        frozenset(_globals_read(table)),
        frozenset(s.get_name() for s in symbols if s.is_imported()),
        frozenset(s.get_name() for s in symbols if s.is_namespace()),
        valid=True,
    )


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
    kept = []
    for node in ast.parse(code.python).body if code.valid and "import" in code.python else []:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [
                a for a in node.names if (a.asname or a.name).split(".")[0] in {*names, "*"}
            ]
            kept += [ast.unparse(node)] if node.names else []
    return "\n".join(kept)


def statements(source: str, filename: str) -> list[CodeType]:
    """Compiled one by one as a kernel does, with the lines at hand for tracebacks."""
    python = analyse(source).python
    linecache.cache[filename] = (len(python), None, python.splitlines(True), filename)
    body = ast.parse(python, filename).body
    return [compile(ast.Module([statement], []), filename, "exec") for statement in body]
