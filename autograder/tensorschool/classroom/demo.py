"""`make demo`: takes a synthetic class through nbgrader's real exchange and gradebook."""

import logging
import sys
from itertools import count
from pathlib import Path
from random import Random

from msgspec.structs import replace
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import ExchangeFactory
from traitlets.config import Config

from tensorschool.classroom.report import report
from tensorschool.classroom.setup import init
from tensorschool.classroom.synthetic import fill_in
from tensorschool.errors import Refusal
from tensorschool.gradebook import read_marks
from tensorschool.gradebook.course import Course
from tensorschool.grading.feedback import write_feedback
from tensorschool.grading.grade import grade
from tensorschool.sandbox import isolation

# The chances that an answer is right and that it is wrong. The rest stay blank.
CLASS = {"all-right": (1.0, 0.0), "all-blank": (0.0, 0.0)}
CLASS |= {f"partly-{n}": (0.95 - 0.06 * n, 0.04 + 0.04 * n) for n in range(1, 9)}
ABSENT = "absent"


def exchange(
    course: Course, action: str, chapter: str, student: str = "*", desk: Path | None = None
) -> None:
    """One of nbgrader's own exchange steps, for the instructor or at a student's desk."""
    config = Config()
    config.merge(course.config)
    if desk:
        config.merge(Config(Exchange={"assignment_dir": str(desk), "cache": str(desk / ".cache")}))
    directory = CourseDirectory(config=config, assignment_id=chapter, student_id=student)
    step = getattr(ExchangeFactory(config=config), action)
    step(directory, Authenticator(config=config), config=config).start()


def demo(solutions: Path, place: Path) -> bool:
    """Whether everyone got the score that their answers deserve."""
    chapter, root = solutions.name, place / "synthetic-class"
    init(root, solutions)
    course = Course.open(root)
    with course.gradebook() as gradebook:
        gradebook.add_student(ABSENT)
    print(f"Releasing {chapter}. {len(CLASS)} synthetic students fetch, answer and submit it.")
    exchange(course, "ReleaseAssignment", chapter)
    deserved = {}
    for student, chances in CLASS.items():
        desk = place / "students" / student
        desk.mkdir(parents=True)
        exchange(course, "FetchAssignment", chapter, student, desk)
        deserved[student] = fill_in(desk / chapter, solutions, Random(student), *chances)
        exchange(course, "Submit", chapter, student, desk)
    print("Collecting, grading, and returning feedback.")
    exchange(course, "Collect", chapter)
    settings = replace(course.settings, isolation=not isolation.obstacle())  # our own answers
    grade(course, chapter, settings).raise_for_faults()
    write_feedback(course, chapter)
    exchange(course, "ReleaseFeedback", chapter)
    for student in CLASS:
        exchange(course, "FetchFeedback", chapter, student, place / "students" / student)
    with course.gradebook() as gradebook:
        scores = read_marks.read(gradebook, chapter).totals
    print(f"\n{'student':12}{'score':>6}{'deserved':>10}")
    for student in CLASS:
        print(f"{student:12}{scores[student]:6g}{deserved[student]:10g}")
    (root / "report.html").write_text(report(course), encoding="utf-8")
    page = min((place / "students" / "partly-3").rglob("*.html"))
    print("\nThe written question is not in these scores: it is marked by hand.")
    print(f"Formgrader:   cd {root} && {Path(sys.executable).with_name('jupyter')} lab")
    print("              then choose Nbgrader > Formgrader")
    print(f"Feedback:     {page.resolve().as_uri()}")
    print(f"Class report: {(root / 'report.html').resolve().as_uri()}")
    return scores == deserved


def main(chapter: str = "02-dimensions") -> None:
    logging.getLogger("traitlets").setLevel(logging.ERROR)
    # Always a new folder: someone may have been marking in the last one.
    place = next(p for n in count(1) if not (p := Path("demo", f"{chapter}-{n}")).exists())
    try:
        if not Path("solutions", chapter).is_dir():
            raise Refusal(f"There is no chapter {chapter} in solutions/.")
        if not demo(Path("solutions", chapter), place):
            raise Refusal("Some scores are not the deserved ones.")
    except Refusal as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    main(*sys.argv[1:])
