"""What grading leaves beside a student's notebooks, for feedback and the class report."""

from pathlib import Path
from typing import Literal

import msgspec

from tensorschool.checking.model import Status
from tensorschool.errors import Refusal

FILE = "results.json"


class Note(msgspec.Struct, frozen=True):
    kind: Literal["repaired", "unclear", "unreadable", "limit", "visible only"]
    text: str
    file: str = ""  # the submitted file that it is about, if it is about one


class Mark(msgspec.Struct, frozen=True):
    status: Status
    message: str
    cause: str


class LessonResult(msgspec.Struct, frozen=True):
    file: str  # as the student named it
    marks: dict[str, Mark]
    answered: list[str]  # the ids of answer cells, written ones too, that were filled in
    notes: list[Note]

    @property
    def flags(self) -> list[Note]:
        """The notes for which the instructor should look at the notebook."""
        return [note for note in self.notes if note.kind in ("unclear", "unreadable")]


class Results(msgspec.Struct, frozen=True):
    format: Literal[1]
    work: str  # a digest of the submitted files
    key: str  # a digest of all else that the grade depends on: `assignment.digest`
    lessons: dict[str, LessonResult]
    checks: str = ""  # a digest of the chapter's code and points alone, where it is known

    def is_for(self, checks: str) -> bool:
        return self.checks in ("", checks)


def read(folder: Path) -> Results | None:
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=Results)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise Refusal(f"{folder / FILE} cannot be read ({error}). Delete it and grade.") from None
