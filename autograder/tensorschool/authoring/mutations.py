"""Makes small changes to the source of a function or class, one at a time."""

import ast
import copy
import inspect
import linecache
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType

from tensorschool.checking.observing.definitions import Function, functions_at
from tensorschool.checking.observing.learner_code import is_library

_OPERATORS: dict[type[ast.AST], list[type[ast.AST]]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
_PAIRS = "min max amin amax argmin argmax minimum maximum sum mean any all floor ceil triu tril"
_OPPOSITES = {name: _PAIRS.split()[place ^ 1] for place, name in enumerate(_PAIRS.split())}
_TRANSPOSES = ("T", "mT", "H", "mH")


@dataclass(frozen=True)
class Mutation:
    function: FunctionType
    code: CodeType  # the function's code after the change
    description: str  # names the line and the change

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Changes the function itself, so that its class, decorators and callers all see it."""
        original, self.function.__code__ = self.function.__code__, self.code
        try:
            yield
        finally:
            self.function.__code__ = original


def mutations(answer: object) -> Iterator[Mutation]:
    """Every mutation of a function, or of a class's methods, whose source is known."""
    for function in _functions(answer):
        code = function.__code__
        if (tree := _tree(code)) is None:
            continue
        made = {ast.dump(tree)}
        for node in _in_body(tree):
            for replacement in _replacements(node):
                placed = ast.copy_location(copy.copy(replacement), node)
                changed = copy.deepcopy(tree, memo={id(node): placed})
                if (dump := ast.dump(changed)) not in made and (new := _compiled(changed, code)):
                    made.add(dump)
                    yield Mutation(function, new, _describe(code, node, placed))


def _functions(answer: object) -> Iterator[FunctionType]:
    for part in vars(answer).values() if isinstance(answer, type) else [answer]:
        function = inspect.unwrap(getattr(part, "fget", part))  # type: ignore[arg-type]
        if isinstance(function, FunctionType) and not is_library(function.__code__.co_filename):
            yield function


def _tree(code: CodeType) -> Function | None:
    """The code's definition. Where lambdas share a line, the innermost that holds all of it."""
    starts = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]

    def holds_code(node: Function) -> bool:
        end = node.end_lineno or 0, node.end_col_offset or 0
        return all((node.lineno, node.col_offset) <= start < end for start in starts)

    found = [f for f in functions_at(code) if not isinstance(f, ast.Lambda) or holds_code(f)]
    return found[-1] if found else None


def _in_body(function: Function) -> Iterator[ast.expr | ast.stmt]:
    for part in function.body if isinstance(function.body, list) else [function.body]:
        yield from (node for node in ast.walk(part) if isinstance(node, ast.expr | ast.stmt))


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (_with(node, op=other()) for other in _OPERATORS.get(type(node.op), []))
    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):  # also an axis or an index
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(float(value)):
            yield from (ast.Constant(2 * value or 1.0), ast.Constant(-value or -1.0))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.BinOp(left=left, right=right):
            yield from (left, right)
        case ast.Slice():
            yield from (_with(node, **{part: None}) for part in ("lower", "upper", "step"))
        case ast.Return(ast.expr() as value):
            yield ast.Return(ast.UnaryOp(ast.USub(), value))
        case ast.Compare(ops=[operator]):
            yield from (_with(node, ops=[other()]) for other in _OPERATORS[type(operator)])
        case ast.Attribute(value=value, attr=name, ctx=ast.Load()) if name in _TRANSPOSES:
            yield value
        case ast.Call():
            yield from _changed_calls(node)
        case ast.If() | ast.IfExp():
            yield from (_with(node, test=ast.Constant(always)) for always in (True, False))
        case ast.With(body=body):
            yield ast.If(ast.Constant(True), body, [])
        case ast.Expr(ast.Call()) | ast.Assign() | ast.AugAssign():
            yield ast.Pass()


def _changed_calls(call: ast.Call) -> Iterator[ast.AST]:
    """Drops the call or an argument, swaps two arguments, or calls the opposite function."""
    yield from (argument for argument in call.args[:1] if not isinstance(argument, ast.Starred))
    if len(call.args) > 1:
        yield _with(call, args=call.args[:-1])
        yield _with(call, args=[*call.args[:-2], call.args[-1], call.args[-2]])
    for keyword in call.keywords:
        yield _with(call, keywords=[other for other in call.keywords if other is not keyword])
    if isinstance(call.func, ast.Attribute):
        yield call.func.value
        if call.func.attr in _OPPOSITES:
            yield _with(call, func=_with(call.func, attr=_OPPOSITES[call.func.attr]))
    elif isinstance(call.func, ast.Name) and call.func.id in ("min", "max", "any", "all"):
        yield _with(call, func=_with(call.func, id=_OPPOSITES[call.func.id]))


def _describe(code: CodeType, node: ast.expr | ast.stmt, replacement: ast.AST) -> str:
    old, new = (ast.unparse(one).partition("\n")[0] for one in (node, replacement))
    dropped = isinstance(node, ast.With) or isinstance(replacement, ast.Pass)
    change = f"removing `{old}`" if dropped else f"changing `{old}` to `{new}`"
    line = linecache.getline(code.co_filename, node.lineno).strip()
    return f"In line {node.lineno}, `{line}`, {change}"


def _compiled(function: Function, like: CodeType) -> CodeType | None:
    """Compiles the function with the same closure as the original, so that it can replace it."""
    body = function.body if isinstance(function.body, list) else [ast.Return(function.body)]
    names = list(like.co_freevars)
    outer = ast.parse(f"def outer({', '.join(names)}):\n def inner(): pass")
    (inner,) = (node for node in ast.walk(outer) if getattr(node, "name", "") == "inner")
    vars(inner).update(args=function.args, body=[*[ast.Nonlocal(names)] * bool(names), *body])
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(ast.fix_missing_locations(outer), like.co_filename, "exec")
    except SyntaxError:  # such as a `nonlocal` whose assignment was removed
        return None
    for _ in range(2):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code.replace(co_name=like.co_name, co_qualname=like.co_qualname)
