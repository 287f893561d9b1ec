"""The program that runs in Gradescope's container, from /autograder. Only staff see its output."""

import sys
import traceback
from pathlib import Path

import msgspec

from tensorschool.classroom.gradescope import results
from tensorschool.files import replace_file
from tensorschool.grading.submission import Assignment, grade_submission
from tensorschool.notebook import handed_in
from tensorschool.sandbox import isolation

ASSIGNMENT, REFERENCE = "assignment.msgpack", "reference"
_SOURCE = Path("source")


def _grade(folder: Path) -> results.Json:
    for private in (_SOURCE, Path("results")):
        isolation.require(hidden=private)
    print(f"Student code is isolated by {isolation.describe()}.")
    packed = (_SOURCE / ASSIGNMENT).read_bytes()
    assignment = msgspec.msgpack.decode(packed, type=Assignment)
    work = handed_in.collect(folder, assignment.limits.notebook_mb)
    try:
        graded = grade_submission(packed, work)
    except Exception:  # as in `grade`, a fault gets a second try
        traceback.print_exc()
        graded = grade_submission(packed, work)
    for flag in results.flags(graded.lessons):
        print(f"Flagged for review: {flag!r}")
    return results.graded(assignment.lessons, graded.lessons)


def grade_student() -> None:
    """After an error, the file that `run_autograder` wrote first says that nothing was graded."""
    replace_file(Path("results", "results.json"), msgspec.json.encode(_grade(Path("submission"))))


def grade_reference() -> None:
    """Fails the building of the image unless the reference answers earn every automatic point."""
    tests = [test for test in _grade(_SOURCE / REFERENCE)["tests"] if "score" in test]
    if failed := [test["output"] for test in tests if test["status"] == "failed"]:
        sys.exit("\n".join(["The reference answers fail in this container.", *failed]))
    print(f"The reference answers earn all {sum(test['score'] for test in tests):g} points.")


if __name__ == "__main__":
    grade_reference() if sys.argv[1:] == ["--reference"] else grade_student()
