"""What a cell's code defines and what it depends on."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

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
        valid=True,
    )


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(_globals_read, table.get_children()))


def needed(sources: list[str], wanted: Iterable[int]) -> set[int]:
    """The wanted cells, and every cell that could define or change something that they read.

    Imports are not followed: whoever runs these cells runs all the import statements too.
    """
    codes = [analyse(source) for source in sources]
    variables = frozenset().union(*(code.defines - code.imports for code in codes))
    chosen: set[int] = set()
    names: set[str] = set()
    fresh = set(wanted)
    while fresh:
        chosen |= fresh
        if any(codes[index].reads & _REFLECTION for index in fresh):
            return set(range(len(codes)))
        names.update(*(codes[index].reads & variables for index in fresh))
        touching = (i for i, code in enumerate(codes) if names & (code.defines | code.reads))
        fresh = set(touching) - chosen
    return chosen


def imports_of(source: str) -> str:
    code = analyse(source)
    statements = ast.parse(code.python).body if code.imports else []
    kept = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join(map(ast.unparse, kept))
