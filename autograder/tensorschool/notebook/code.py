"""What a cell's code defines, reads and imports, found without running it."""

import ast
import copy
import re
import symtable
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

# What follows these magics is ordinary code, whose definitions the notebook goes on to use.
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*|(?<![^\n ])%time +")
_MAGIC_LINE = re.compile(
    r"^([ \t]*)((?:[\w, ]+= *)?(?:%\S|![^=\n]).*|\??[\w.]+\?+|\?+[\w.]+)$", re.MULTILINE
)
_MOST_MAGICS_AT_ONCE = 10
_REFLECTION = {
    "__import__",
    "eval",
    "exec",
    "globals",
    "locals",
    "vars",
    "_",
    "__",
    "___",
    "In",
    "Out",
}
_PLAIN_CALLS = {"bool", "check", "dict", "float", "hint", "int", "len", "print", "range", "str"}
_MAGICS_WITHOUT_EFFECT = {"autoreload", "config", "load_ext", "matplotlib", "pinfo", "pinfo2"}

Import = ast.Import | ast.ImportFrom
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True, eq=False)
class Code:
    """One cell's code. Code with a syntax error has an empty tree, and is not `valid`."""

    source: str
    valid: bool = False
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    defines: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()  # global names, also inside functions

    @cached_property
    def meaning(self) -> str:
        """Text that is equal for sources that differ only in comments and spacing."""
        try:
            return ast.dump(self.tree) if self.valid else self.source.strip()
        except (RecursionError, ValueError):
            return self.source.strip()

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def functions(self) -> frozenset[str]:
        """The functions and classes that it defines."""
        return frozenset(node.name for node in self.tree.body if isinstance(node, Definition))

    @cached_property
    def imports(self) -> dict[str, Import]:
        """For each name that a top-level import binds, a statement that imports only that name.

        An import that may affect any code, such as `from m import *`, has a key beginning with `*`.
        """
        found: dict[str, Import] = {}
        for node in (node for node in self.tree.body if isinstance(node, Import)):
            for alias in node.names:
                (single := copy.copy(node)).names = [alias]
                affects_all = alias.name == "*" or getattr(node, "module", "") == "__future__"
                found[f"*{len(found)}" if affects_all else alias.asname or alias.name] = single
        return found

    @cached_property
    def packages(self) -> frozenset[str]:
        """The top-level packages that it imports, also inside functions."""
        nodes = (node for node in self.nodes if isinstance(node, Import))
        return frozenset(package for node in nodes for package in packages_of(node))

    @cached_property
    def checks(self) -> tuple[str, ...]:
        """The names in its top-level `check("name")` calls."""
        calls = (node.value for node in self.tree.body if isinstance(node, ast.Expr))
        return tuple(name for call in calls if (name := first_argument(call, "check")))

    @cached_property
    def changes(self) -> frozenset[str]:
        """The names whose attributes it assigns, as in `torch.Tensor.total = ...`."""
        found = set()
        for node in _run_at_once(self.tree):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                found |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        return frozenset(found)

    @cached_property
    def makes_calls(self) -> bool:
        """Whether running the cell calls anything whose result earlier cells could affect.

        A plain built-in does not count, nor a function of the cell's own that calls only those.
        """

        def only_calls(names: set[str], statements: list[ast.stmt]) -> bool:
            calls = (n for s in statements for n in _run_at_once(s) if isinstance(n, ast.Call))
            return all(isinstance(call.func, ast.Name) and call.func.id in names for call in calls)

        plain = _PLAIN_CALLS - self.defines
        functions = (node for node in self.tree.body if isinstance(node, ast.FunctionDef))
        own = {f.name for f in functions if not f.decorator_list and only_calls(plain, f.body)}
        return not only_calls(plain | own, self.tree.body)

    @cached_property
    def is_opaque(self) -> bool:
        """Whether it may read or define names that do not appear in it."""
        magics = [
            first_argument(node, "run_line_magic")
            for node in self.nodes
            if called_name(node) in ("run_line_magic", "run_cell_magic", "system", "getoutput")
        ]
        return (
            not _REFLECTION.isdisjoint(self.reads - self.defines)
            or not _MAGICS_WITHOUT_EFFECT.issuperset(magics)
            or any(isinstance(node, ast.alias) and node.name == "*" for node in self.nodes)
        )


def packages_of(statement: Import) -> list[str]:
    if isinstance(statement, ast.ImportFrom):
        return [(statement.module or "").partition(".")[0]]
    return [alias.name.partition(".")[0] for alias in statement.names]


def called_name(node: ast.AST) -> str:
    """For a call such as `f()` or `module.f()`, the name `f`. Empty for any other node."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
    return ""


def first_argument(node: ast.AST, function: str) -> str:
    """The string that a call of `function` is given first. Empty for any other node."""
    if isinstance(node, ast.Call) and called_name(node) == function:
        match [*node.args, *(keyword.value for keyword in node.keywords)]:
            case [ast.Constant(str(text)), *_]:
                return text
    return ""


def _run_at_once(tree: ast.AST) -> Iterator[ast.AST]:
    """The nodes that are evaluated when the cell runs: all but the insides of functions."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        waiting += [node.args] if is_function else ast.iter_child_nodes(node)  # type: ignore[attr-defined]


@lru_cache(maxsize=4096)
def analyse(source: str) -> Code:
    unwrapped = _WRAPPING_MAGIC.sub("", source)
    if code := _parse(source, unwrapped) or _parse(source, as_python(unwrapped)):
        return code
    named = re.findall(r"^(?:def +(\w+)|class +(\w+)|(\w+) *=)", source, re.MULTILINE)
    return Code(source, defines=frozenset(map("".join, named)))


def as_python(source: str) -> str:
    """The source with its magics, prompts and leading indent translated as IPython does."""
    from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed

    transform = TransformerManager().transform_cell
    suspects = sum(not {"%", "!", "?"}.isdisjoint(line) for line in source.splitlines())
    try:
        if suspects <= _MOST_MAGICS_AT_ONCE or source.lstrip().startswith("%%"):
            return str(transform(source))
        # Line by line, since IPython's time grows with the square of the magics in a cell.
        return _MAGIC_LINE.sub(lambda m: m[1] + transform(m[2]).strip(), textwrap.dedent(source))
    except Exception:  # IPython raises many kinds of error on invalid code
        return source


def _parse(source: str, python: str) -> Code | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(python)
            tables = list(_scopes(symtable.symtable(python, "<cell>", "exec")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    defines = {s.get_name() for s in tables[0].get_symbols() if s.is_assigned() or s.is_imported()}
    shared = [s for table in tables for s in table.get_symbols() if s.is_global()]
    defines |= {s.get_name() for s in shared if s.is_declared_global() and s.is_assigned()}
    reads = frozenset(s.get_name() for s in shared if s.is_referenced())
    return Code(source, True, tree, frozenset(defines), reads)


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield table
    for child in table.get_children():
        yield from _scopes(child)


def is_plain_python(source: str) -> bool:
    """Whether the source is valid as it stands, with no magic in it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
