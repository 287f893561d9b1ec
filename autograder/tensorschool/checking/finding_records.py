"""Finds the records for a learner's notebook: those beside it, or else the package's own."""

from collections.abc import Collection
from pathlib import Path

from tensorschool.checking import records
from tensorschool.checking.records import SUFFIX, Record
from tensorschool.files import shipped_edition

FROM_PACKAGE = (
    f"This lesson has no {SUFFIX} file here, so tensorschool's own was used. If your course "
    "changed the lesson, put the file that came with it beside the notebook."
)


def beside(folder: Path) -> list[Record]:
    return [records.read(path) for path in _paths(folder)]


def for_notebook(folder: Path, exercises: Collection[str]) -> list[Record]:
    """The records of a notebook's chapter, in the order of their lessons.

    If those in its folder lack any of the exercises, the shipped chapter that has most of these
    supplies the lessons that have no record in the folder.
    """
    own = beside(folder)
    if not (missing := set(exercises).difference(*(record.checks for record in own))):
        return own
    present = {record.lesson for record in own}
    chapters = [
        [path for path in _paths(chapter) if path.stem not in present]
        for chapter in sorted(shipped_edition().glob("*/"))
    ]

    def supplied(paths: list[Path]) -> int:
        return sum(len(missing & records.exercises_in(path)) for path in paths)

    added = [records.read(path) for path in max([[], *chapters], key=supplied)]
    return sorted([*own, *added], key=lambda record: record.lesson + SUFFIX)


def holder_of(exercise: str, folder: Path) -> Record | None:
    """The record that has the exercise. One in the folder comes before a shipped one."""
    return next((r for r in for_notebook(folder, [exercise]) if exercise in r.checks), None)


def is_shipped(record: Record, folder: Path) -> bool:
    return all(record.lesson != own.lesson for own in beside(folder))


def _paths(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{SUFFIX}"))
