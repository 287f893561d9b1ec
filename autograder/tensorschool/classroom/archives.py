"""Zip files: what goes out to students, and the limits on what comes back."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from tensorschool.errors import Refusal
from tensorschool.grading import imports
from tensorschool.grading.course import Course

MOST_FILES = 100_000
MOST_GIGABYTES = 20
MOST_MEGABYTES_EACH = 500  # for one student

Entries = dict[PurePosixPath, zipfile.ZipInfo]
DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@contextmanager
def opened(file: Path | IO[bytes], name: str) -> Iterator[tuple[zipfile.ZipFile, Entries]]:
    """The zip and its files, without those that desktops add. Nothing is unpacked yet."""
    try:
        archive = zipfile.ZipFile(file)
    except DAMAGED:
        raise Refusal(f"{name} is not a zip file.") from None
    with archive:
        infos = archive.infolist()
        if len(infos) > MOST_FILES:
            raise Refusal(f"{name} holds more than the limit of {MOST_FILES:,} files.")
        if sum(info.file_size for info in infos) > MOST_GIGABYTES * 2**30:
            raise Refusal(f"{name} unpacks to more than the limit of {MOST_GIGABYTES} GB.")
        entries = {}
        for info in infos:
            text = info.filename.replace("\\", "/")
            path = PurePosixPath(text)
            if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", text):
                raise Refusal(f"{name} holds {info.filename!r}, which points outside its folder.")
            if info.file_size > MOST_MEGABYTES_EACH * 2**20:
                raise Refusal(f"{name} holds {text!r}, over the limit of {MOST_MEGABYTES_EACH} MB.")
            clutter = any(part.startswith((".", "__MACOSX")) for part in path.parts)
            if path.parts and not text.endswith("/") and not clutter:
                entries[path] = info
        yield archive, entries


def _write(output: Path, files: Iterable[tuple[str, Path]]) -> None:
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in files:
            archive.write(path, name)


def handout(course: Course, chapter: str, output: Path) -> None:
    course.lessons(chapter)
    folder = course.folder("release", chapter)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if not files:
        raise Refusal(f"Run `nbgrader generate_assignment {chapter}` first.")
    _write(output, ((f"{chapter}/{path.relative_to(folder).as_posix()}", path) for path in files))


def feedback(course: Course, chapter: str, students: list[str], output: Path) -> None:
    """Named as the LMS named each student's work, so that it can hand the pages back."""
    imported, lessons = imports.read(course, chapter), course.lessons(chapter)
    files = []
    for student in students:
        prefix = imported[student].feedback_prefix if student in imported else ""
        for page in (f"{lesson.stem}.html" for lesson in lessons):
            name = f"{prefix or f'{student}/'}{page}"
            files.append((name, course.folder("feedback", chapter, student) / page))
    _write(output, files)
