"""Puts together what every worker needs in order to grade a chapter."""

import re
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from tensorschool.authoring.edition import Notebook
from tensorschool.checking import records
from tensorschool.checking.records import Record
from tensorschool.errors import Refusal
from tensorschool.files import replace_file, shipped_edition
from tensorschool.gradebook.config import Settings
from tensorschool.gradebook.course import Course
from tensorschool.grading import workers
from tensorschool.grading.keys import LessonKey, work_out
from tensorschool.grading.submission import Assignment
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.lesson import Lesson
from tensorschool.sandbox.protocol import Limits

# Modules that are slow to import, by a name in the lessons' code that leads to them. torch loads
# the first kind on first use; only students' experiments need the second, so only a class gains.
_FOR_ANSWERS = {"backward": "torch.fx.experimental.symbolic_shapes", "optimizer": "torch._dynamo"}
_FOR_EXPERIMENTS = {
    "grad": "torch._dynamo",
    "plt": "matplotlib.pyplot",
    "digits": "sklearn.datasets",
}
_SMALLEST_CLASS = 4


def limits_for(chapter: Chapter, settings: Settings) -> Limits:
    own = {name: value for name, value in asdict(chapter.settings.limits).items() if value}
    return msgspec.convert(asdict(settings) | own, Limits)


def grader_digest(course: Course, chapter: Chapter, limits: Limits) -> str:
    """A digest of all that results are made from, other than the work."""
    engine = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    content = [(chapter.stamp(lesson), lesson.cells) for lesson in chapter.lessons]
    parts = course.secret, version("torch"), replace(limits, isolation=True), content, engine
    return sha256(msgspec.msgpack.encode(parts)).hexdigest()


def worth_preloading(chapter: Chapter, students: int) -> tuple[str, ...]:
    code = "\n".join(cell.released for lesson in chapter.lessons for cell in lesson.code_cells)
    modules = _FOR_ANSWERS | (_FOR_EXPERIMENTS if students >= _SMALLEST_CLASS else {})
    names = set(re.findall(r"\w+", code))
    return tuple(module for name, module in modules.items() if name in names)


def shipped_record(chapter: Chapter, lesson: Lesson) -> Record | None:
    """The lesson's record in this package, if the lesson's code is as it was shipped."""
    with suppress(Refusal, FileNotFoundError):
        record = records.read(shipped_edition() / chapter.name / f"{lesson.name}{records.SUFFIX}")
        if record.stamp == chapter.stamp(lesson):
            return record
    return None


def lesson_keys(course: Course, chapter: Chapter, grader: str) -> dict[str, LessonKey]:
    """Runs the references. The result is cached, since Formgrader grades one student at a time."""
    if chapter.ordinary:
        return {
            one.name: LessonKey(Record(one.name, one.title, {}, (), ""), {})
            for one in chapter.lessons
        }
    cache = course.private / f"{chapter.name}.cache"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        if (stored := cache.read_bytes()).startswith(grader.encode()):
            return msgspec.msgpack.decode(stored[len(grader) :], type=dict[str, LessonKey])
    with workers.processes(1, wait=False) as pool:  # torch takes most of a second to exit
        jobs = {}
        for lesson in chapter.lessons:
            record = shipped_record(chapter, lesson)
            jobs[lesson.name] = pool.submit(work_out, chapter, lesson, record, course.secret)
        keys = {name: job.result() for name, job in jobs.items()}
    replace_file(cache, grader.encode() + msgspec.msgpack.encode(keys))
    return keys


def packed(
    course: Course,
    chapter: Chapter,
    editions: dict[str, Notebook],
    keys: dict[str, LessonKey],
    limits: Limits,
    preload: tuple[str, ...],
) -> bytes:
    checks = (check for key in keys.values() for check in key.record.checks.values())
    used = {name for check in checks for name in check.task.uses}
    assignment = Assignment(
        lessons=tuple(
            replace(lesson, notebook=editions[lesson.name]) for lesson in chapter.lessons
        ),
        keys=keys,
        files=chapter.files,
        starters={name: module.starter for name, module in chapter.modules.items()},
        references={name: chapter.reference_code(name) for name in sorted(used)},
        released=course.released_cells(chapter.name),
        limits=limits,
        preload=preload,
    )
    return msgspec.msgpack.encode(assignment)
