"""What must be true of a chapter before students may have it."""

import bz2
import gzip
import json
import lzma
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from tensorschool.errors import Refusal
from tensorschool.notebook.chapter import SETTINGS, Chapter
from tensorschool.notebook.code import analyse
from tensorschool.notebook.labels import located

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".bz2": bz2.decompress,
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
}


def require_releasable(chapter: Chapter) -> None:
    _require_distinct_names(chapter)
    for name in chapter.files:
        if _holds_answers(chapter, name):
            raise Refusal(
                f"{chapter.folder / name} holds a solution or hidden tests, but {SETTINGS} lists "
                "it under `files`. Take it off that list, or name it in `module=`."
            )
    for package in chapter.settings.packages:
        if not package.isidentifier() or not find_spec(package):
            raise Refusal(
                f"{chapter.folder / SETTINGS}: install `{package}`, or take it out of `packages`."
            )
    for lesson in chapter.lessons:
        for index, cell in enumerate(lesson.cells):
            with located(str(chapter.folder / lesson.file), index):
                _refuse_mentions(chapter, cell.released, cell.kind == "code")
    for name, content in chapter.starter_files.items():
        if name.endswith(".py"):
            with located(str(chapter.folder / name)):
                _refuse_mentions(chapter, content.decode(errors="replace"), True)


def _require_distinct_names(chapter: Chapter) -> None:
    """Also refuses a `uses=` that names no earlier answer which the exercise can reach."""
    homes: dict[str, str] = {}
    in_modules: set[str] = set()
    for lesson in chapter.lessons:
        for index, cell in enumerate(lesson.cells):
            if cell.role != "check":
                continue
            with located(str(chapter.folder / lesson.file), index):
                if cell.name in homes:
                    raise Refusal(
                        f"`{cell.name}` is also an exercise in {homes[cell.name]}. Rename one of "
                        "them, or remove the notebook if it is a copy."
                    )
                for used in lesson.exercises[cell.name].uses:
                    if homes.get(used) != lesson.file and used not in in_modules:
                        raise Refusal(
                            f"`uses` names `{used}`. Name an exercise that stands above this one."
                        )
            homes[cell.name] = lesson.file
            in_modules |= {cell.name} if lesson.exercises[cell.name].module else set()


def _holds_answers(chapter: Chapter, name: str) -> bool:
    """Whether a file, or one inside it if it is an archive, has a region that is to be removed."""
    contents = [chapter.files[name]]
    with TemporaryDirectory() as unpacked:
        with suppress(Exception):  # each format has its own error for what it cannot read
            shutil.unpack_archive(chapter.folder / name, unpacked)
        contents += [path.read_bytes() for path in Path(unpacked).rglob("*") if path.is_file()]
    with suppress(Exception):
        contents.append(_DECOMPRESS[PurePosixPath(name).suffix](contents[0]))
    words = [region.begin.encode() for region in chapter.markers.regions]
    return any(word in content for content in contents for word in words)


def _mentioned(chapter: Chapter, text: str, is_code: bool) -> list[str]:
    """Entries for `files` that would release the withheld files that a text refers to."""
    packages = analyse(text).packages if is_code and chapter.withheld else ()
    released = {PurePosixPath(name).name for name in chapter.starter_files}
    folders = {PurePosixPath(name).parts[0] for name in chapter.starter_files}
    found = []
    for path in map(PurePosixPath, chapter.withheld):
        top = path.parts[0]
        if (
            len(path.parts) > 1
            and top not in folders
            and (top in packages or _names_folder(text, top, is_code))
        ):
            found.append(top)
        elif path.suffix == ".py" and top.removesuffix(".py") in packages:
            found.append(str(path))
        elif path.suffix and path.name in text:
            name = str(path) if path.name in released else path.name
            if re.search(rf"(?<![\w.-])(?<!attachment:){re.escape(name)}(?![\w-]|\.\w)", text):
                found.append(str(path))
    return list(dict.fromkeys(found))


def _names_folder(text: str, folder: str, is_code: bool) -> bool:
    """Whether a path in the text begins with the folder, or a string in code is its name."""
    name = re.escape(folder)
    pattern = rf"(?<![\w/-])(\./)?{name}/" + rf"""|["'](\./)?{name}["']""" * is_code
    return folder in text and re.search(pattern, text) is not None


def _line_to_add(chapter: Chapter, entries: list[str]) -> str:
    files = json.dumps([*chapter.settings.files, *entries], ensure_ascii=False)
    also = "take it out of `hidden_files`, and " * any(e in chapter.hidden_files for e in entries)
    return f"{also}put this line at the top of {chapter.folder / SETTINGS}: files = {files}"


def _refuse_mentions(chapter: Chapter, text: str, is_code: bool) -> None:
    # Text may tell students of a file that is hidden on purpose.
    entries = [
        e for e in _mentioned(chapter, text, is_code) if is_code or e not in chapter.hidden_files
    ]
    if entries:
        raise Refusal(
            f"it mentions {', '.join(entries)}, which is not released. If students must not have "
            f"it, rename it or move it away. To release it, {_line_to_add(chapter, entries)}"
        )


def withheld_advice(chapter: Chapter, error: str) -> str:
    """A sentence to add to an error message that names a withheld file or module."""
    imports = "\n".join(f"import {name}" for name in re.findall(r"No module named '(\w+)", error))
    entries = _mentioned(chapter, error, False) or _mentioned(chapter, imports, True)
    return f" To release {', '.join(entries)}, {_line_to_add(chapter, entries)}" if entries else ""
