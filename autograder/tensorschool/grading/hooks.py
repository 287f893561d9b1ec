"""Routes nbgrader's own commands and Formgrader's buttons through tensorschool.

nbgrader has no setting for a whole converter, and its per-notebook hooks cannot see a renamed
file or grade in parallel. So a course's config names one of the exporters below, which nbgrader
imports or else fails loudly, and importing this module wraps each converter's `start`. A course
that does not name them, and every assignment that is not ours, gets the stock converter.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbgrader import converters

from tensorschool.errors import Refusal
from tensorschool.gradebook.config import load_config
from tensorschool.gradebook.course import Course
from tensorschool.grading.feedback import write_feedback
from tensorschool.grading.grade import grade
from tensorschool.grading.release import release, withheld_notice
from tensorschool.notebook.chapter import is_chapter


class Notebooks(NotebookExporter):
    """Marks a course's `Autograde` and `GenerateAssignment` as ours."""


class Pages(HTMLExporter):
    """Marks a course's `GenerateFeedback` as ours."""


def _generate(converter: Any, course: Course, chapter: str) -> None:
    if course.folder("release", chapter).exists() and not converter.force:
        converter.log.info("Skipping existing assignment %s. Use --force to remake it.", chapter)
    else:
        release(course, read := course.chapter(chapter))
        if notice := withheld_notice(read):
            converter.log.warning("%s", notice)
        converter.log.info("Generated %s", course.folder("release", chapter))


def _autograde(converter: Any, course: Course, chapter: str) -> None:
    summary = grade(course, chapter, course.settings, course.directory.student_id, converter.force)
    for note in summary.notes:
        converter.log.warning("%s", note)
    converter.log.info("%s", summary)
    summary.raise_for_faults()


def _feedback(converter: Any, course: Course, chapter: str) -> None:
    students = write_feedback(course, chapter, course.directory.student_id)
    converter.log.info("Wrote feedback on %s for %d students.", chapter, len(students))


def _take_over(converter_class: Any, ours: Callable[[Any, Course, str], None]) -> None:
    stock = converter_class.start

    def start(converter: Any) -> None:
        if converter.exporter_class not in (Notebooks, Pages):
            return stock(converter)  # type: ignore[no-any-return]
        directory = converter.coursedir
        pattern = directory.assignment_id
        try:
            load_config(Path(directory.root))
            course = Course(directory, converter.config)
            everything = sorted(path.name for path in course.folder("source", "*").parent.iterdir())
            for name in [name for name in everything if fnmatchcase(name, pattern)] or [pattern]:
                directory.assignment_id = name
                if is_chapter(course.folder("source", name)):
                    ours(converter, course, name)
                else:
                    stock(converter)
        except Refusal as refusal:
            converter.log.error("%s", refusal)
            raise converters.NbGraderException(str(refusal)) from None
        finally:
            directory.assignment_id = pattern
        return None

    converter_class.start = start


_take_over(converters.GenerateAssignment, _generate)
_take_over(converters.Autograde, _autograde)
_take_over(converters.GenerateFeedback, _feedback)
