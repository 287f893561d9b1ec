"""Puts the results of grading into the format of Gradescope's results.json."""

from collections.abc import Iterable, Mapping
from typing import Any

from tensorschool.gradebook.results import LessonResult
from tensorschool.notebook.lesson import Lesson

Json = dict[str, Any]

# Gradescope reads the top output as HTML unless it is told otherwise, and students' text is in it.
# No test is hidden, because Gradescope would then hide the total as well.
_DISPLAY = {
    "output_format": "text",
    "test_output_format": "text",
    "test_name_format": "text",
    "visibility": "visible",
    "stdout_visibility": "hidden",
}


def not_graded() -> Json:
    """Gradescope needs a score, so the text says that this one is not a mark."""
    text = (
        "The autograder failed before it could grade this submission. The score of 0 is not a "
        "mark for your work. Submit again. If you see this message again, tell your instructor."
    )
    test = {"name": "Not graded: the autograder failed", "status": "failed", "output": text}
    return _DISPLAY | {"score": 0, "output": text, "tests": [test], "extra_data": {"fault": True}}


def flags(results: Mapping[str, LessonResult]) -> list[str]:
    """The reasons for which a person should look at the submission."""
    return [f"{name}: {note.text}" for name, result in results.items() for note in result.flags]


def graded(lessons: Iterable[Lesson], results: Mapping[str, LessonResult]) -> Json:
    """One test for each automatic mark. What is marked by hand gets no score here."""
    tests: list[Json] = []
    lines, by_hand = [], 0.0
    for lesson in lessons:
        result = results[lesson.name]
        lines += [f"{lesson.name}: {note.text}" for note in result.notes if not note.is_flag]
        by_hand += sum(cell.points or 0 for cell in lesson.graded if not cell.is_automatic)
        for cell in (cell for cell in lesson.graded if cell.is_automatic):
            mark, points = result.marks[cell.name], cell.points or 0.0
            tests.append(
                {
                    "name": f"{lesson.name}: {cell.name}",
                    "score": points * mark.share,
                    "max_score": points,
                    "status": "passed" if mark.share == 1 else "failed",
                    "output": mark.text,
                    "tags": ["review"] if cell.name in result.review else [],
                }
            )
    score = sum(test["score"] for test in tests)
    if by_hand:
        lines.append(f"Points that are marked by hand, and not in this score: {by_hand:g}.")
    if flagged := flags(results):
        text = "\n".join(flagged)
        tests.insert(0, {"name": "Flagged for review", "status": "failed", "output": text})
    extra = {"fault": False, "flags": flagged}
    return _DISPLAY | {
        "score": score,
        "output": "\n".join(lines),
        "tests": tests,
        "extra_data": extra,
    }
