"""Writes each student's feedback pages from their results and the gradebook."""

import secrets
from collections.abc import Callable
from pathlib import PurePosixPath

from tensorschool.display.pages import render
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.gradebook import lateness, results
from tensorschool.gradebook.course import Course


def write_feedback(
    course: Course,
    name: str,
    student: str = "*",
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> list[str]:
    chapter, students = course.chapter(name), course.chosen_students("autograded", name, student)
    lessons = {lesson.name for lesson in chapter.lessons}
    with course.gradebook() as gradebook:
        grades = lateness.store_penalties(course, gradebook, name)
        totals = grades.totals
        for done, one in enumerate(students, 1):
            folder = course.folder("autograded", name, one)
            stored = results.read(folder)
            if not (
                stored
                and stored.chapter == chapter.digest
                and one in grades.marks
                and {*grades.points} == lessons
            ):
                raise Refusal(f"{one} needs grading first: run `tensorschool grade {name}`.")
            # nbgrader's release_feedback needs both receipts, though an LMS gives neither.
            files = {"timestamp.txt": b"", "submission_secret.txt": secrets.token_hex().encode()}
            files |= {path.name: path.read_bytes() for path in folder.glob("*.txt")}
            for lesson in chapter.lessons:
                result = stored.lessons[lesson.name]
                page = render(
                    "feedback.html",
                    student=one,
                    chapter=name,
                    total=totals[one],
                    possible=grades.possible,
                    lesson=lesson,
                    result=result,
                    marks=grades.marks[one][lesson.name],
                )
                files[f"{lesson.name}.html"] = page.encode()
                # Fetching looks a page up by the name that the student gave the file.
                if (stem := PurePosixPath(result.file).stem) and stem not in lessons:
                    files[f"{stem}.html"] = page.encode()
            replace_folder(course.folder("feedback", name, one), files)
            advance(done, len(students))
    return students
