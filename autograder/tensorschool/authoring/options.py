"""The keywords of `exercise`: their types, their chapter-wide defaults, and what is refused."""

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypedDict, cast, get_type_hints

import msgspec

from tensorschool.checking.judging.parts import possible_parts
from tensorschool.checking.model import Case, Round, Task
from tensorschool.checking.observing import operations
from tensorschool.errors import Refusal

SETTINGS = "chapter.toml"


class Defaults(TypedDict, total=False):
    """The keywords that the `[defaults]` table of chapter.toml may also set."""

    vary: Sequence[Literal["layout", "float64"]]
    devices: Literal["both", "cpu"]
    seconds: float
    given: Sequence[str]
    no_loops: bool
    forbid: Sequence[str]
    allow: Sequence[str] | None
    max_lines: int | None
    view_of: str
    copy: bool
    contiguous: bool
    in_place: Sequence[str]
    returns: str
    graph: Literal["", "kept", "cut"]
    random: bool | Sequence[str]
    accuracy: float
    tolerance: float | None


class Options(Defaults, total=False):
    """See docs/authors.md."""

    hints: Sequence[str]
    module: str
    uses: Sequence[str]
    points: float | None
    parts: dict[str, float]


_TYPES = get_type_hints(Options)
_WANTED = {
    "vary": 'a list that may hold "layout" and "float64"',
    "devices": '"both" or "cpu"',
    "seconds": "a number above 0",
    "given": 'a list of names, such as ["arange"]',
    "no_loops": "true or false",
    "forbid": 'a list of names, such as ["softmax"]',
    "allow": 'a list of names, such as ["arithmetic", "sum"]',
    "max_lines": "a whole number above 0",
    "view_of": 'the name of an argument, such as "x"',
    "copy": "true or false",
    "contiguous": "true or false",
    "in_place": 'a list of names of arguments, such as ["x"]',
    "returns": 'the name of an argument, such as "x"',
    "graph": '"kept" or "cut"',
    "random": 'true, false or a list of keys, such as ["noise"]',
    "accuracy": "a number from 0 to 1",
    "tolerance": "a number, 0 or more",
    "hints": "a list of strings",
    "module": 'the name of a file beside the lesson without ".py", such as "knn"',
    "uses": 'a list of names of earlier exercises, such as ["f"]',
    "points": "a number, 0 or more",
    "parts": 'a dict of points above 0, such as {"result": 2, "device": 1}',
}


def _in_range(keyword: str, value: Any) -> bool:
    match keyword:
        case "seconds" | "max_lines":
            return bool(0 < value < math.inf)
        case "points" | "tolerance":
            return bool(0 <= value < math.inf)
        case "accuracy":
            return bool(0 <= value <= 1)
        case "parts":
            return all(0 < points < math.inf for points in value.values())
        case "module":
            return not value or value.isidentifier()
    return True


def _suggestion(word: str, choices: Iterable[str], otherwise: str) -> str:
    near = get_close_matches(word, sorted(choices), 1)
    return f"Did you mean `{near[0]}`?" if near else otherwise


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


def checked(where: str, options: Mapping[str, object], keywords: Iterable[str]) -> Options:
    """The options converted to their types. `where` begins the message of a refusal."""
    converted = {}
    for keyword, value in options.items():
        if keyword not in keywords:
            cure = _suggestion(keyword, keywords, f"The keywords are {_listed(sorted(keywords))}.")
            if keyword in _TYPES:
                cure = "It belongs in a call of `exercise`."
            raise Refusal(f"{where}: `{keyword}` is not a keyword here. {cure}")
        try:
            converted[keyword] = msgspec.convert(value, _TYPES[keyword])
            valid = value is None or _in_range(keyword, converted[keyword])
        except msgspec.ValidationError:
            valid = False
        if not valid:
            shown = " ".join(repr(value).split())[:60]
            raise Refusal(f"{where}: `{keyword}` is {shown}. Make it {_WANTED[keyword]}.")
    _check_operations(where, cast(Options, converted))
    return cast(Options, converted)


def _check_operations(where: str, options: Options) -> None:
    for keyword, names in (("allow", options.get("allow")), ("forbid", options.get("forbid"))):
        for name in names or ():
            if keyword == "forbid" and "." in name:
                if not _is_module(name):
                    cure = f"To forbid one function, write `{name.rpartition('.')[2]}`."
                    raise Refusal(f"{where}: `forbid` names `{name}`, which is no module. {cure}")
            elif "." in name or not operations.expanded([name]) <= operations.known():
                otherwise = (
                    f"Name a function of torch or a group ({_listed(operations.GROUPS)}); "
                    "the lesson's own functions go in `given`."
                )
                cure = _suggestion(name, {*operations.known(), *operations.GROUPS}, otherwise)
                raise Refusal(f"{where}: `{keyword}` names the unknown operation `{name}`. {cure}")


def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except (ImportError, ValueError):
        return False


def _chapter_defaults() -> Options:
    path = Path(SETTINGS)
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("defaults", {})
    except FileNotFoundError:
        return {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"{SETTINGS} is not valid TOML: {error}. Correct it.") from None
    if not isinstance(table, dict):
        raise Refusal(f"{SETTINGS}: `defaults` is not a table. Put a line `[defaults]` above them.")
    return checked(f"[defaults] in {SETTINGS}", table, Defaults.__optional_keys__)


def with_defaults(name: str, explicit: Mapping[str, object]) -> Options:
    """An exercise's options, over the defaults of the chapter in the working directory."""
    options = _chapter_defaults() | checked(name, explicit, _TYPES)
    points, parts = options.get("points"), options.get("parts")
    if parts and points is not None and not math.isclose(points, sum(parts.values())):
        raise Refusal(
            f"{name}: `points` is {points:g}, but its parts add up to {sum(parts.values()):g}. "
            "Leave `points` out, or make them equal."
        )
    return options


def check_arguments(task: Task, cases: tuple[Case, ...]) -> None:
    """Refuses a rule about an argument that no case has."""
    rules = task.rules
    arguments = dict.fromkeys(name for one in cases for name in one.arguments)
    named = {"view_of": [rules.view_of], "returns": [rules.returns], "in_place": rules.in_place}
    for keyword, names in named.items():
        for name in names:
            if name and name not in arguments:
                raise Refusal(
                    f"{task.name}: `{keyword}` names `{name}`, but no case has that argument. "
                    f"Name one of theirs: {_listed(arguments)}."
                )


def check_keys(task: Task, visible: Round) -> None:
    """Refuses a part, or a key in `random`, that the reference gives nothing to judge by."""
    possible = possible_parts(task, visible)
    for part in task.parts:
        if part not in possible:
            raise Refusal(
                f"{task.name}: the part `{part}` has nothing to judge. "
                f"Choose from {_listed(possible)}."
            )
    for key in task.rules.random if isinstance(task.rules.random, tuple) else ():
        if key not in possible:
            raise Refusal(
                f"{task.name}: `random` names `{key}`, but the result has no such key. "
                "Name a key of the returned dict, or write `random=True`."
            )
