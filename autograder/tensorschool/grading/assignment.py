"""Puts together what every worker needs in order to grade a chapter."""

from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tensorschool.authoring.edition import Editions
from tensorschool.gradebook.course import Course
from tensorschool.grading import release
from tensorschool.grading.keys import LessonKey
from tensorschool.grading.submission import Assignment
from tensorschool.notebook import reading
from tensorschool.notebook.labels import labelled
from tensorschool.sandbox.protocol import Limits

# Modules that are slow to import, by a word that shows that the lessons lead to them. torch loads
# the first kind on first use; only students' experiments need the second, so only a class gains.
_FOR_ANSWERS = {"backward": "torch.fx.experimental.symbolic_shapes", "optimizer": "torch._dynamo"}
_FOR_EXPERIMENTS = {
    "grad": "torch._dynamo",
    "plt": "matplotlib.pyplot",
    "digits": "sklearn.datasets",
}
_SMALLEST_CLASS = 4


def digest(course: Course, sources: list[Path], limits: Limits) -> str:
    """Of all that a grade depends on, other than the work: this package's own code too."""
    engine = sorted(Path(__file__).parents[1].rglob("*.py"))
    setting = version("torch"), replace(limits, isolation=True)
    parts = [repr(setting).encode(), *(path.read_bytes() for path in sources + engine)]
    return sha256(course.secret.join(parts)).hexdigest()


def checks_digest(sources: list[Path]) -> str:
    """Of what makes an older score wrong. Rewording a lesson, or an upgrade, does not."""
    parts = []
    for source in sources:
        cells = labelled(reading.read(source), source.name)["cells"]
        labels = (cell["metadata"].get("nbgrader", {}) for cell in cells)
        points = [(one["grade_id"], float(one["points"])) for one in labels if "points" in one]
        parts.append((source.name, reading.stamp(source), points))
    return sha256(repr(parts).encode()).hexdigest()


def worth_preloading(editions: Editions, students: int) -> tuple[str, ...]:
    cells = (cell for edition in editions.values() for cell in edition["cells"])
    code = "".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    modules = _FOR_ANSWERS | (_FOR_EXPERIMENTS if students >= _SMALLEST_CLASS else {})
    return tuple(module for word, module in modules.items() if word in code)


def packed(
    course: Course,
    chapter: str,
    editions: Editions,
    version: str,
    limits: Limits,
    preload: tuple[str, ...],
) -> bytes:
    lessons = _lesson_keys(course, editions, course.private / f"{chapter}.cache", version)
    released = release.released_cells(course, chapter)
    return msgspec.msgpack.encode(Assignment(lessons, released, limits, preload))


def _lesson_keys(
    course: Course, editions: Editions, cache: Path, version: str
) -> dict[str, LessonKey]:
    """Kept between runs, since Formgrader's button grades a class one student at a time."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        if (stored := cache.read_bytes()).startswith(version.encode()):
            return msgspec.msgpack.decode(stored[len(version) :], type=dict[str, LessonKey])
    lessons = release.lesson_keys(course, editions, course.secret)
    cache.write_bytes(version.encode() + msgspec.msgpack.encode(lessons))
    return lessons
