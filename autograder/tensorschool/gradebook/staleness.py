"""Tells whose marks are for their latest work and for the chapter as it now is."""

from tensorschool.gradebook import results
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.results import Results
from tensorschool.notebook.chapter import Chapter


def current_results(course: Course, chapter: Chapter, student: str) -> Results | None:
    """The student's results, unless their work or the chapter has changed since."""
    stored = results.read(course.folder("autograded", chapter.name, student))
    if stored and stored.chapter == chapter.digest:
        return stored if stored.work == course.work(chapter.name, student).digest else None
    return None


def ungraded(course: Course, chapter: Chapter) -> set[str]:
    """The students who have handed in work that has no current results."""
    students = course.students("submitted", chapter.name)
    return {student for student in students if not current_results(course, chapter, student)}
