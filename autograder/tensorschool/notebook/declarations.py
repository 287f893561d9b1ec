"""Reads an exercise's declaration from its cell, without running it."""

import ast

import msgspec

from tensorschool.checking.values import Data
from tensorschool.errors import Refusal
from tensorschool.notebook.code import Code, analyse, called_name, first_argument

_DECLARING = ("exercise", "prediction")
_CHECKER = {"check", *_DECLARING}


class Declaration(Data, frozen=True):
    """The keywords of `exercise(...)` that release and grading need before any code runs."""

    name: str
    module: str = ""
    uses: tuple[str, ...] = ()
    points: float | None = None
    parts: dict[str, float] = {}

    @property
    def worth(self) -> float | None:
        return sum(self.parts.values()) if self.parts else self.points


def declarations(code: Code) -> list[Declaration]:
    found = []
    for node in code.nodes:
        if name := next(filter(None, (first_argument(node, f) for f in _DECLARING)), ""):
            assert isinstance(node, ast.Call)
            found.append(_declaration(name, node))
    return found


def _declaration(name: str, call: ast.Call) -> Declaration:
    values = {"name": name}
    for keyword in call.keywords:
        if keyword.arg in Declaration.__struct_fields__:
            try:
                values[keyword.arg] = ast.literal_eval(keyword.value)
            except (ValueError, TypeError):
                raise Refusal(f"write the value of `{keyword.arg}=` out as a literal.") from None
    try:
        return msgspec.convert(values, Declaration)
    except msgspec.ValidationError as error:
        example = 'module="knn", uses=["f"], points=2, parts={"result": 1, "device": 1}'
        raise Refusal(f"{error}. Write these keywords like {example}.") from None


def uses_checker(codes: list[Code]) -> bool:
    """Whether a notebook takes `check`, `exercise` or `prediction` from tensorschool."""
    aliases, imported = set(), set()
    for node in (node for code in codes if "tensorschool" in code.source for node in code.nodes):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tensorschool"):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Import):
            aliases |= {a.asname or a.name for a in node.names if a.name == "tensorschool"}
    if "*" in imported:
        imported = {name for code in codes for name in code.reads}
    for node in (node for code in codes if aliases & code.reads for node in code.nodes):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in aliases:
            imported.add(node.attr)
    return not _CHECKER.isdisjoint(imported)


def without_wording(code: Code) -> str:
    """The code without comments, hints and explanations, none of which can change a mark."""
    if not code.valid:
        return code.source
    tree = code.tree
    if any(called_name(node) in _DECLARING for node in code.nodes):
        tree = analyse.__wrapped__(code.source).tree  # a tree of its own, to change
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            if called_name(node) in _DECLARING:
                node.keywords = [k for k in node.keywords if k.arg not in ("hints", "mistakes")]
            elif called_name(node) == "mistake":
                node.args = []
    return ast.unparse(tree)
