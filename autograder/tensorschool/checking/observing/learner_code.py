"""Tells the learner's own code from libraries, drivers and the starter that they were given."""

import ast
import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType

import torch

from tensorschool.checking.model import Failure, Line, Task
from tensorschool.checking.observing.capture import clean_text

DRIVER_FILE = "<driver>"
_CACHED = type(cache(print))
_PACKAGES = Path(torch.__file__).parents[1]  # not always a folder called site-packages
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    str(_PACKAGES),
    str(Path(__file__).parents[2]),
    "<frozen",
)


@cache
def is_library(filename: str) -> bool:
    return filename.startswith(_LIBRARIES) or "-packages" in filename


def runs_library(frame: FrameType) -> bool:
    """Also true of the methods that Python generates for a named tuple or a library's dataclass."""
    filename, scope = frame.f_code.co_filename, frame.f_globals
    if filename == "<string>":
        generated = str(scope.get("__name__")).startswith("namedtuple_")
        return generated or is_library(str(scope.get("__file__")))
    return is_library(filename)


def is_learners(frame: FrameType) -> bool:
    return frame.f_code.co_filename != DRIVER_FILE and not runs_library(frame)


def line_at(frame: FrameType, number: int) -> Line:
    path = frame.f_code.co_filename
    # A kernel gives its cells the names of .py files too, but sets no `__file__`.
    file = Path(path).name if frame.f_globals.get("__file__") == path else ""
    return Line(number, clean_text(linecache.getline(path, number).strip()), clean_text(file))


def failure_of(error: BaseException) -> Failure:
    """The exception, placed at the last line of the learner's code that it passed through."""
    kind = clean_text(type(error).__name__)
    if isinstance(error, SyntaxError):
        path = Path(str(error.filename))
        file = clean_text(path.name) if path.suffix == ".py" else ""
        line = Line(error.lineno or 0, clean_text((error.text or "").strip()), file)
        return Failure(kind, clean_text(str(error.msg)), line)
    frames = [(f, n) for f, n in traceback.walk_tb(error.__traceback__) if is_learners(f)]
    try:
        message = str(error)
    except Exception:
        message = ""
    return Failure(kind, clean_text(message), line_at(*frames[-1]) if frames else None)


def functions_of(answer: object) -> list[FunctionType]:
    """A function itself, or the methods of a class."""
    parts = vars(answer).values() if isinstance(answer, type) else [answer]
    return [part for part in parts if isinstance(part, FunctionType)]


def own_code(answer: object) -> list[CodeType]:
    """The code of a function or of a class's methods, under any decorators, but no library's."""
    parts = vars(answer).values() if isinstance(answer, type) else [answer]
    wrappers = FunctionType | staticmethod | classmethod | _CACHED
    plain = (inspect.unwrap(part) for part in parts if isinstance(part, wrappers))
    codes = (part.__code__ for part in plain if isinstance(part, FunctionType))
    return [code for code in codes if not is_library(code.co_filename)]


def helpers_of(answer: object, apart_from: Collection[str] = ()) -> dict[str, object]:
    """The learner's functions and classes that the answer names, directly or through each other."""
    helpers: dict[str, object] = {}
    waiting = [answer]
    while waiting:
        for name, value in _named_by(waiting.pop()):
            if name not in (*helpers, *apart_from) and value is not answer and own_code(value):
                helpers[name] = value
                waiting.append(value)
    return helpers


def names_in(answer: object) -> set[str]:
    """The globals and attributes that the answer and its helpers mention."""
    codes = (code for one in (answer, *helpers_of(answer).values()) for code in own_code(one))
    return {name for code in codes for inner in nested_code(code) for name in inner.co_names}


def _named_by(answer: object) -> Iterator[tuple[str, object]]:
    if isinstance(answer, type):
        yield from ((base.__name__, base) for base in answer.__bases__)
    for function in map(inspect.unwrap, functions_of(answer)):
        names = [name for code in nested_code(function.__code__) for name in code.co_names]
        scopes = [function.__globals__]
        for value in map(function.__globals__.get, names):
            file = getattr(value, "__file__", None) if isinstance(value, ModuleType) else None
            if file and not is_library(file):
                scopes.append(vars(value))
        yield from ((name, scope[name]) for scope in scopes for name in names if name in scope)


def fingerprint(answer: object) -> frozenset[object]:
    """Equal for answers that differ only in comments, spacing and the names that they give."""
    return frozenset(_meaning(function.__code__) for function in functions_of(answer))


def is_starter(answer: object, task: Task) -> bool:
    """Whether the answer, and the starter's helpers that it calls, are as the starter had them."""
    original = _meanings_in(task.starter)
    codes = [function.__code__ for function in functions_of(answer)]
    if not codes or not {(code.co_name, _meaning(code)) for code in codes} <= original:
        return False
    names = {name for name, _ in original}
    helpers = [helper for name, helper in helpers_of(answer, task.uses).items() if name in names]
    return all((c.co_name, _meaning(c)) in original for h in helpers for c in own_code(h))


@cache
def _meanings_in(source: str) -> set[tuple[str, object]]:
    # A kernel compiles one statement at a time and an import all at once; the bytecode differs.
    whole = ast.parse(source)
    modules = [whole, *(ast.Module([statement], []) for statement in whole.body)]
    codes = (
        code for module in modules for code in nested_code(compile(module, "<starter>", "exec"))
    )
    return {(code.co_name, _meaning(code)) for code in codes}


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _meaning(code: CodeType) -> object:
    constants = (_meaning(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return code.co_code, code.co_names, tuple(constants)
