"""What grading found in one submission. Feedback and the class report are made from it."""

from pathlib import Path
from typing import Literal

import msgspec

from tensorschool.checking.model import Status
from tensorschool.errors import Refusal
from tensorschool.notebook.notes import Note

FILE = "results.json"


class Mark(msgspec.Struct, frozen=True):
    """The automatic result of one exercise or test."""

    status: Status
    message: str
    cause: str  # the same words for everyone who made the same mistake
    share: float  # of its points, from 0 to 1
    html: str = ""  # the whole verdict, as `check` shows it
    text: str = ""  # the same, where HTML cannot be shown


class Output(msgspec.Struct, frozen=True):
    """What a hand-marked code cell gave when it was run."""

    text: str
    figures: tuple[bytes, ...] = ()  # PNG files
    error: str = ""


class LessonResult(msgspec.Struct, frozen=True):
    """Its dicts go by `LessonCell.name`."""

    file: str  # as the student named it
    marks: dict[str, Mark]
    answered: list[str]  # the ids of answer cells, written ones too, that were filled in
    notes: list[Note]
    work: dict[str, list[str]] = {}  # the text of the student's cells
    outputs: dict[str, Output] = {}
    review: dict[str, str] = {}  # why a person must confirm the mark
    modules: dict[str, str] = {}  # the student's answer modules, by file name

    @property
    def flags(self) -> list[Note]:
        return [note for note in self.notes if note.is_flag]

    def differs_from(self, other: "LessonResult", name: str) -> bool:
        """Whether the work or the verdict behind one mark is not the same in both."""
        own, others = ((r.work.get(name), r.marks.get(name)) for r in (self, other))
        return own != others


class Results(msgspec.Struct, frozen=True):
    format: Literal[2]
    work: str  # the digest of the submitted files
    chapter: str  # the digest of the chapter. The marks are stale once either has changed
    grader: str  # a digest of all else, such as wording and versions, that a regrade would renew
    lessons: dict[str, LessonResult]


def read(folder: Path) -> Results | None:
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=Results)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise Refusal(f"{folder / FILE} cannot be read ({error}). Delete it and grade.") from None
