"""`make bench`. Name parts (grading, ordinary, scale, checks, commands) or chapters to limit it."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from random import Random
from statistics import median

import nbgrader
import psutil
from measuring import REPOSITORY, SOLUTIONS, ratio, row, run, synthetic_class

from tensorschool.classroom.setup import init
from tensorschool.classroom.synthetic import fill_in
from tensorschool.gradebook import read_marks
from tensorschool.gradebook.course import Course

CLASS, STOCK_SAMPLE = 100, 3
ORDINARY_SAMPLE = 15  # each takes about as long as start-up, so three are too few
CHAPTERS = sorted(path.name for path in SOLUTIONS.glob("0[1-9]*"))
SHOWCASE = "02-dimensions"


def confirm(root, chapter, deserved):
    with Course.open(root).gradebook() as gradebook:
        scores = read_marks.read(gradebook, chapter).totals
    if wrong := {s: (scores.get(s), due) for s, due in deserved.items() if scores.get(s) != due}:
        sys.exit(f"Wrong scores in {chapter} (given, deserved): {wrong}")


def stock_times(root, chapter, place):
    """Plain nbgrader on the same notebooks: one submission, then a class and its feedback.

    The class's times are its start-up, once, plus 100 times its mean over a few submissions.
    """
    shutil.copytree(root / "release", place / "source")
    run(place, "nbgrader", "generate_assignment", chapter)
    for student in sorted((root / "submitted").iterdir())[:STOCK_SAMPLE]:
        shutil.copytree(student, place / "submitted" / student.name)
    start_up = run(place, "nbgrader", "autograde", "nothing", codes=(1,)).seconds
    # Its usual limit of 30 s for a cell would cut the longest demonstration short.
    grading = run(place, "nbgrader", "autograde", chapter, "--Execute.timeout=600").seconds
    feedback = run(place, "nbgrader", "generate_feedback", chapter).seconds
    each = [(seconds - start_up) / STOCK_SAMPLE for seconds in (grading, feedback)]
    return start_up + each[0], start_up + CLASS * each[0], start_up + CLASS * each[1]


def grading(place, chapters):
    for chapter in chapters:
        root = place / chapter
        deserved = synthetic_class(root, chapter, CLASS)
        one, whole, pages = stock_times(root, chapter, place / f"stock-{chapter}")
        twin = shutil.copytree(root, place / f"twin-{chapter}")
        ours = run(root, "tensorschool", "grade", chapter).seconds
        confirm(root, chapter, deserved)
        ratio(f"{chapter}: grade, {CLASS}", whole, ours, 30 if chapter < "06" else 8)
        ratio(
            f"{chapter}: feedback", pages, run(root, "tensorschool", "feedback", chapter).seconds, 4
        )
        best = max(deserved, key=deserved.get)
        cold = run(twin, "nbgrader", "autograde", chapter, "--student", best).seconds
        ratio(f"{chapter}: one submission from cold", one, cold, 2)
        again = run(twin, "nbgrader", "autograde", chapter, "--student", best, "--force").seconds
        row("  the next one", f"{one / again:.1f}x ({again:.1f} s)")
        if chapter == SHOWCASE:
            (twin / ".tensorschool" / f"{chapter}.cache").unlink()
            ours = run(twin, "nbgrader", "autograde", chapter, "--force").seconds
            confirm(twin, chapter, deserved)
            ratio(f"{chapter}: nbgrader autograde, {CLASS}", whole, ours, 8)


def ordinary(place):
    """nbgrader's own sample assignment, with its two sample submissions and an all-right one."""
    guide, root = Path(nbgrader.__file__).parent / "docs/source/user_guide", place / "course"
    init(root, SOLUTIONS / "00-start")
    shutil.copytree(guide / "source/ps1", root / "source/ps1")
    run(root, "nbgrader", "generate_assignment", "ps1")
    kinds = [*sorted(guide.glob("submitted/*/ps1")), root / "source/ps1"]
    students = {f"s{number:04}": kinds[number % len(kinds)] for number in range(CLASS)}
    stock = shutil.copytree(root, place / "stock" / "course")
    for number, (student, work) in enumerate(students.items()):
        for course in [root, stock] if number < ORDINARY_SAMPLE else [root]:
            shutil.copytree(work, course / "submitted" / student / "ps1")
    start_up = run(stock, "nbgrader", "autograde", "nothing", codes=(1,)).seconds
    each = (run(stock, "nbgrader", "autograde", "ps1").seconds - start_up) / ORDINARY_SAMPLE
    ours = run(root, "tensorschool", "grade", "ps1").seconds
    with Course.open(stock).gradebook() as gradebook:
        scores = {
            students[s]: total for s, total in read_marks.read(gradebook, "ps1").totals.items()
        }
    confirm(root, "ps1", {student: scores[work] for student, work in students.items()})
    ratio(f"ps1: grade, {CLASS}", start_up + CLASS * each, ours, 20)


def scale(place):
    costs = []
    for size in (CLASS, 10 * CLASS):
        root = place / f"class-{size}"
        deserved = synthetic_class(root, SHOWCASE, size)
        with zipfile.ZipFile(root / "canvas.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number, path in enumerate(sorted(root.glob("submitted/*/*/*.ipynb"))):
                archive.write(path, f"synthetic_{int(path.parts[-3][1:])}_{number}_{path.name}")
        shutil.rmtree(root / "submitted")
        lines = [f"Student,ID,SIS Login ID,Section,{SHOWCASE} (1)", "Points Possible,,,,100"]
        lines += [f'"Synthetic, {s}",{int(s[1:])},{s},A,' for s in deserved]
        (root / "sheet.csv").write_text("\n".join(lines))
        seconds = {}
        arguments = "import", SHOWCASE, "canvas.zip", "--sheet", "sheet.csv"
        seconds["import"] = run(root, "tensorschool", *arguments).seconds
        costs.append(run(root, "tensorschool", "grade", SHOWCASE, memory=True))
        confirm(root, SHOWCASE, deserved)
        arguments = "export", SHOWCASE, "--sheet", "sheet.csv", "--output", "out.csv"
        seconds["export"] = run(root, "tensorschool", *arguments).seconds
        seconds["report"] = run(root, "tensorschool", "report").seconds
        for name, taken in seconds.items():
            row(f"{name}, {size} students", f"{taken:.1f} s", "under 10 s", taken < 10)
        for arguments in (
            ("roster", "sheet.csv"),
            ("deadline", SHOWCASE, "2030-01-01"),
            ("grade", SHOWCASE),
            ("feedback", SHOWCASE, "--zip", "feedback.zip"),
        ):
            name = "grade with nothing new" if arguments[0] == "grade" else arguments[0]
            row(
                f"{name}, {size} students", f"{run(root, 'tensorschool', *arguments).seconds:.1f} s"
            )
    for what, unit, limit in (("seconds", "s", 11), ("megabytes", "MB", 1.3)):
        small, large = (getattr(cost, what) for cost in costs)
        figure = f"{large / small:.2f} times ({large:.0f} against {small:.0f} {unit})"
        row(
            f"1,000 submissions against 100, {what}",
            figure,
            f"at most {limit}",
            large / small <= limit,
        )


def checks(place):
    def python(program, *arguments, folder=place):
        return subprocess.check_output([sys.executable, program, *arguments], cwd=folder)

    program = (
        "from time import perf_counter as now; a = now(); import torch; b = now()\n"
        "from tensorschool import check, expect_error, hint, progress, show\n"
        "print((now() - b) / (b - a))"
    )
    share = median(float(python("-c", program)) for _ in range(5))
    row("importing tensorschool, beside torch", f"{share:.1%}", "under 10%", share < 0.1)
    timer = Path(__file__).with_name("time_checks.py")
    for kind, chances in (("right", (1, 0)), ("wrong", (0, 1))):
        copy, times = shutil.copytree(REPOSITORY / "notebooks", place / kind), {}
        for chapter in sorted(path for path in copy.iterdir() if path.is_dir()):
            fill_in(chapter, SOLUTIONS / chapter.name, Random(0), *chances)
            for lesson in sorted(chapter.glob("*.ipynb")):
                times |= json.loads(python(timer, lesson, folder=chapter))
        for index, call in enumerate(("first", "later")):
            each = {name: 1000 * pair[index] for name, pair in times.items()}
            slowest = sorted(each, key=each.get, reverse=True)[:3]
            middle = median(each.values())
            row(
                f"{call} check, {len(each)} {kind} answers",
                f"median {middle:.1f} ms",
                "under 100 ms",
                middle < 100,
            )
            row("  slowest", ", ".join(f"{name} {each[name]:.0f} ms" for name in slowest))
    for lesson in sorted(place.glob("right/*/*.ipynb")):
        seconds, limit = run(lesson.parent, "jupyter", "execute", lesson).seconds, 15
        limit = 60 if lesson.parent.name >= "05" else limit
        row(
            f"Run All, {lesson.parent.name}/{lesson.stem}",
            f"{seconds:.1f} s",
            f"under {limit} s",
            seconds < limit,
        )


def commands(place):
    for name in ("solutions", "notebooks"):
        shutil.copytree(REPOSITORY / name, place / name)
    for arguments in (
        "--help",
        "start mine --no-lab",
        "check mine/00-start",
        "check mine",
        "init one --from solutions/00-start",
        "init all",
        f"init own --from {REPOSITORY}/docs/example/line-fit",
        "audit solutions/00-start",
        "audit",
    ):
        seconds = run(place, "tensorschool", *arguments.split(), codes=(0, 1)).seconds
        row(f"tensorschool {arguments}", f"{seconds:.1f} s")
    row(
        "tensorschool handout",
        f"{run(place / 'all', 'tensorschool', 'handout', SHOWCASE).seconds:.1f} s",
    )
    for only in (["solutions/00-start"], []):
        seconds = run(place, "python", "-m", "tensorschool.authoring", *only).seconds
        row(" ".join(["make notebooks", *only]), f"{seconds:.1f} s")


def main(wanted):
    memory = psutil.virtual_memory().total / 2**30
    print(f"{platform.platform()}, {os.cpu_count()} cores, {memory:.0f} GiB")
    samples = f"{STOCK_SAMPLE} submissions ({ORDINARY_SAMPLE} for ps1)"
    print(f"Stock nbgrader's times are extrapolated from {samples}.\n")
    chapters = [c for c in CHAPTERS if c in wanted or "grading" in wanted or not wanted]
    with tempfile.TemporaryDirectory() as place:
        grading(Path(place), chapters)
    for part in (ordinary, scale, checks, commands):
        if part.__name__ in wanted or not wanted:
            with tempfile.TemporaryDirectory() as place:
                part(Path(place))


if __name__ == "__main__":
    main(sys.argv[1:])
