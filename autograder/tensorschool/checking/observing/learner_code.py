"""Tells the learner's own code from libraries, drivers and the starter that they were given."""

import ast
import linecache
import sysconfig
import traceback
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType

import torch

from tensorschool.checking.model import Failure, Line
from tensorschool.checking.observing.capture import clean_text

DRIVER_FILE = "<driver>"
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


def is_learners(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    return filename != DRIVER_FILE and not is_library(filename)


def line_at(code: CodeType, number: int) -> Line:
    return Line(number, clean_text(linecache.getline(code.co_filename, number).strip()))


def failure_of(error: BaseException) -> Failure:
    """The exception, placed at the last line of the learner's code that it passed through."""
    kind = clean_text(type(error).__name__)
    if isinstance(error, SyntaxError):
        line = Line(error.lineno or 0, clean_text((error.text or "").strip()))
        return Failure(kind, clean_text(str(error.msg)), line)
    frames = [(f.f_code, n) for f, n in traceback.walk_tb(error.__traceback__) if is_learners(f)]
    try:
        message = str(error)
    except Exception:
        message = ""
    return Failure(kind, clean_text(message), line_at(*frames[-1]) if frames else None)


def functions_of(answer: object) -> list[FunctionType]:
    """A function itself, or the methods of a class."""
    parts = vars(answer).values() if isinstance(answer, type) else [answer]
    return [part for part in parts if isinstance(part, FunctionType)]


def fingerprint(answer: object) -> frozenset[object]:
    """Equal for answers that differ only in comments, spacing and the names that they give."""
    return frozenset(_meaning(function.__code__) for function in functions_of(answer))


def is_starter(answer: object, starter: str) -> bool:
    """Whether a function, or every method of a class, is still as the starter had it."""
    codes = [function.__code__ for function in functions_of(answer)]
    return bool(codes) and {(c.co_name, _meaning(c)) for c in codes} <= _meanings_in(starter)


@cache
def _meanings_in(source: str) -> set[object]:
    # One statement at a time, as a kernel compiles them: the bytecode depends on it.
    modules = [ast.Module([statement], []) for statement in ast.parse(source).body]
    codes = (code for module in modules for code in _nested(compile(module, "<starter>", "exec")))
    return {(code.co_name, _meaning(code)) for code in codes}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _meaning(code: CodeType) -> object:
    constants = (_meaning(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return code.co_code, code.co_names, tuple(constants)
