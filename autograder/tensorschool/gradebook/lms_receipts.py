"""What an LMS said of each submission, where nbgrader's gradebook has no place for it."""

import msgspec

from tensorschool.files import replace_file
from tensorschool.gradebook.course import Course


class Import(msgspec.Struct, frozen=True):
    late: bool = False  # without saying by how much
    attempt: int = 0  # grows with each attempt
    participant: str = ""  # Moodle's number for the student in this assignment
    feedback_prefix: str = ""  # begins the name of a file that the LMS should give back

    def precedes(self, other: "Import") -> bool:
        """An LMS's attempts and a plain folder's are not counted alike."""
        comparable = bool(self.feedback_prefix) == bool(other.feedback_prefix)
        return comparable and 0 < self.attempt < other.attempt


def read(course: Course, chapter: str) -> dict[str, Import]:
    path = course.private / f"{chapter}.imports.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Import]) if path.exists() else {}


def save(course: Course, chapter: str, imported: dict[str, Import]) -> None:
    replace_file(course.private / f"{chapter}.imports.json", msgspec.json.encode(imported))
