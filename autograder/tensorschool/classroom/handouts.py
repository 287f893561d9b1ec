"""The zips that go out through an LMS: a chapter, and the feedback on it."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from tensorschool.errors import Refusal
from tensorschool.gradebook import lms_receipts
from tensorschool.gradebook.course import Course
from tensorschool.grading.release import is_released, release
from tensorschool.notebook.chapter import Chapter, lesson_paths


def _write(output: Path, files: Iterable[tuple[str, Path]]) -> None:
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in files:
            archive.write(path, name)


def released_chapter(course: Course, chapter: str) -> Chapter:
    """Reads a chapter, and releases it again unless `release/` holds it as it now is."""
    read = course.chapter(chapter)
    if read.ordinary and not lesson_paths(course.folder("release", chapter)):
        raise Refusal(f"Run `nbgrader generate_assignment {chapter}` first.")
    if not (read.ordinary or is_released(course, read)):
        release(course, read)
    return read


def chapter_zip(course: Course, chapter: str, output: Path) -> None:
    released_chapter(course, chapter)
    folder = course.folder("release", chapter)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    _write(output, ((f"{chapter}/{path.relative_to(folder).as_posix()}", path) for path in files))


def feedback_zip(course: Course, chapter: str, students: list[str], output: Path) -> None:
    """Zips the pages under the names that the LMS gave each student's work."""
    imported = lms_receipts.read(course, chapter)
    lessons = lesson_paths(course.folder("source", chapter))
    files = []
    for student in students:
        prefix = imported[student].feedback_prefix if student in imported else ""
        for page in (f"{lesson.stem}.html" for lesson in lessons):
            name = f"{prefix or f'{student}/'}{page}"
            files.append((name, course.folder("feedback", chapter, student) / page))
    _write(output, files)
