"""Whose each file in an LMS's download is, going by its name. docs/lms.md has the formats."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

_CANVAS = re.compile(r"(?P<name>\w*?)_(?P<late>LATE_)?(?P<user>\d+)_(?P<file>\d+)_(?P<rest>.+)")
_MOODLE = re.compile(
    r"(?:^|/)(?P<name>[^/]*?)_(?P<user>\d+)_assignsubmission_file(?:_?/|_)(?P<rest>.+)"
)


@dataclass
class Bundle:
    """One student's part of a download."""

    files: dict[str, PurePosixPath] = field(default_factory=dict)  # name to give, name in the zip
    late: bool = False
    attempt: int = 0
    feedback_prefix: str = ""


@dataclass
class Download:
    kind: Literal["canvas", "moodle", "folders"]
    bundles: dict[str, Bundle]  # by Canvas's user id, Moodle's participant number, or folder
    strays: list[PurePosixPath]


def sort_out(
    paths: Collection[PurePosixPath], chapter: str, lessons: list[str], ids: set[str]
) -> Download:
    """Students can give a file any name, so the kind of download is that of most of its files."""
    if 2 * sum("_assignsubmission_" in str(path) for path in paths) > len(paths):
        return _moodle(paths)
    canvas = [path for path in paths if _CANVAS.fullmatch(path.name)]
    if 2 * len(canvas) >= len(paths) and len({path.parent for path in canvas}) == 1:
        return _canvas(paths, lessons)
    return _folders(paths, chapter, ids)


def _moodle(paths: Collection[PurePosixPath]) -> Download:
    download = Download("moodle", defaultdict(Bundle), [])
    for path in paths:
        if match := _MOODLE.search(str(path)):
            bundle = download.bundles[match["user"]]
            bundle.files[match["rest"]] = path
            name = match["name"].replace("_", " ")
            bundle.feedback_prefix = f"{name}_{match['user']}_assignsubmission_file/"
        else:
            download.strays.append(path)
    return download


def _canvas(paths: Collection[PurePosixPath], lessons: list[str]) -> Download:
    download = Download("canvas", defaultdict(Bundle), [])
    matches = {path: match for path in paths if (match := _CANVAS.fullmatch(path.name))}
    download.strays += [path for path in paths if path not in matches]
    # Later uploads have higher numbers, and get -1, -2 and so on after a name used before.
    for path, match in sorted(matches.items(), key=lambda item: int(item[1]["file"])):
        bundle = download.bundles[match["user"]]
        name = re.sub(r"-\d+(?=\.(ipynb|py)$)", "", match["rest"])
        if name not in lessons and not name.endswith(".py"):  # only grading can tell which is which
            name = match["rest"]
            if name in bundle.files:
                name = f"{match['file']}/{name}"
        bundle.files[name] = path
        bundle.late, bundle.attempt = bool(match["late"]), int(match["file"])
        bundle.feedback_prefix = path.name[: match.start("rest")]
    return download


def _folders(paths: Collection[PurePosixPath], chapter: str, ids: set[str]) -> Download:
    """One folder around all the students' own, as zipping a folder makes, is passed over.

    It is a student's own if it has one of the known `ids`, or a notebook and nobody else's folder.
    """
    top, *others = {path.parts[0].casefold() for path in paths} or {""}
    inner = {path.parts[1].casefold() for path in paths if len(path.parts) > 2}
    inner.discard(chapter.casefold())
    has_notebook = any(p.suffix == ".ipynb" and p.parts[1:-1] in ((), (chapter,)) for p in paths)
    is_student = top in ids or (has_notebook and not inner & ids and len(inner) < 2)
    depth = int(not others and bool(inner) and not is_student)
    download = Download("folders", defaultdict(Bundle), [])
    for path in paths:
        if len(path.parts) < depth + 2:
            download.strays.append(path)
        else:
            rest = "/".join(path.parts[depth + 1 :]).removeprefix(f"{chapter}/")
            download.bundles[path.parts[depth]].files[rest] = path
    return download
