"""The `tensorschool` command. Each command imports what it needs, so that `--help` is quick."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from tensorschool.display.terminal import STAND_INS
from tensorschool.errors import Refusal

if TYPE_CHECKING:
    from tensorschool.classroom.sheets import Sheet
    from tensorschool.gradebook.course import Course

app = typer.Typer(
    help="Learn PyTorch in checked notebooks, or teach it through nbgrader.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Chapter = Annotated[str, Argument(help="Such as 02-dimensions.", callback=lambda c: Path(c).name)]
Student = Annotated[str, Option(help="Only this student.", show_default=False)]
Encoding = Annotated[
    str, Option(help="The sheet's encoding, if it is misread.", show_default=False)
]


def _course() -> "Course":
    from tensorschool.gradebook.course import Course

    return Course.open(Path())


def _sheet(path: Path, encoding: str) -> "Sheet":
    from tensorschool.classroom import sheets

    sheet = sheets.read(path, encoding)
    _say("" if encoding else sheet.doubt)
    return sheet


def _say(*lines: object) -> None:
    """Prints without control characters, which a student's file name could hold."""
    for line in "\n".join(map(str, lines)).splitlines():
        print("".join(c if c.isprintable() else "?" for c in line))


@contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(desc=title, unit="student", leave=False, disable=None) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="DIR")] = Path("my-course"),
    lab: Annotated[bool, Option(help="Open JupyterLab. Options after DIR go to it.")] = True,
) -> None:
    """Make your own copy of the course and open it. Your work is never overwritten."""
    from tensorschool.classroom.start import copy_course, open_lab

    options, first_time = context.args, not folder.exists()
    if str(folder).startswith("-"):
        folder, options = Path("my-course"), [str(folder), *options]
        first_time = not folder.exists()
    _say(f"Copied {len(copy_course(folder))} new files into {folder}.")
    if lab:
        sys.stdout.flush()
        raise typer.Exit(open_lab(folder, first_time, options))


@app.command()
def check(
    path: Annotated[Path, Argument(help="A notebook of yours, or a folder of them.")],
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Check your answers. Exits with 1 unless all pass."""
    from tensorschool.display.verdicts import picture
    from tensorschool.grading.self_check import check_own

    rows = []
    for notebook, verdicts in check_own(path):
        for verdict in verdicts:
            message = " ".join([verdict.message, *verdict.details])
            row = {"exercise": verdict.exercise, "status": verdict.status, "message": message}
            rows.append(row | {"notebook": str(notebook)})
        if not as_json:
            texts = [
                (v.status == "failed" or v.details or v.cause, picture(v).text) for v in verdicts
            ]
            _say(notebook, *(text if whole else text.partition("\n")[0] for whole, text in texts))
    passed = sum(row["status"] == "passed" for row in rows)
    print(json.dumps(rows, indent=1) if as_json else f"{passed} of {len(rows)} passed.")
    raise typer.Exit(0 if passed == len(rows) else 1)


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    solutions: Annotated[Path, Option("--from", help="Chapters, or one.")] = Path("solutions"),
    timezone: Annotated[str, Option(help="Of deadlines, such as Europe/Berlin.")] = "UTC",
    exchange: Annotated[Path | None, Option(help="A shared exchange, as on a hub.")] = None,
) -> None:
    """Make an nbgrader course, or add the chapters to one. Nothing is overwritten."""
    from tensorschool.classroom.setup import init
    from tensorschool.grading.release import withheld_notice

    added = init(folder, solutions, timezone, exchange)
    names = ", ".join(chapter.name for chapter in added)
    _say(f"Added to {folder}: {names}." if added else f"{folder} has every chapter.")
    _say(*filter(None, map(withheld_notice, added)))


@app.command()
def roster(sheet: Annotated[Path, Argument(metavar="CSV")], encoding: Encoding = "") -> None:
    """Enter a class list in the gradebook."""
    from tensorschool.classroom import people

    course, listed = _course(), people.people_on(_sheet(sheet, encoding))
    with course.gradebook() as gradebook:
        known = people.Roster(gradebook)
        _say(f"{len(listed)} students, {known.enrol(known.match(listed))} of them new.")


@app.command()
def deadline(
    chapter: Chapter,
    when: Annotated[str, Argument(help="Like '2027-03-12 17:00', a date alone, or 'none'.")],
    student: Annotated[str, Option(help="Make it this student's extension.")] = "",
) -> None:
    """Set a deadline or an extension, in the course's time zone."""
    from tensorschool.classroom.deadlines import set_deadline

    _say(set_deadline(_course(), chapter, when, student))


@app.command()
def handout(
    chapter: Chapter,
    output: Annotated[Path | None, Option()] = None,
    target: Annotated[
        Literal["colab", "gradescope"] | None, Option("--for", help="Make it for this.")
    ] = None,
) -> None:
    """Zip a chapter's student edition, to hand out through an LMS."""
    from tensorschool.classroom import colab, handouts
    from tensorschool.classroom.gradescope.packing import write_autograder
    from tensorschool.grading.release import withheld_notice

    writers = {"colab": colab.write_handout, "gradescope": write_autograder}
    write = writers[target] if target else handouts.chapter_zip
    output = output or Path(f"{chapter}-{target}.zip" if target else f"{chapter}.zip")
    write(course := _course(), chapter, output)
    _say(f"Wrote {output}.", withheld_notice(course.chapter(chapter)))
    if target == "gradescope":
        _say("It holds the solutions. Upload it as the autograder, and never give it to students.")


@app.command("import")
def import_(
    chapter: Chapter,
    download: Annotated[Path, Argument(metavar="ZIP")],
    sheet: Annotated[Path | None, Option(metavar="CSV", help="The LMS's grade sheet.")] = None,
    encoding: Encoding = "",
) -> None:
    """File a Canvas or Moodle download, or a zip of folders named by id, under submitted/."""
    from tensorschool.classroom.importing import import_download

    done = import_download(_course(), chapter, download, _sheet(sheet, encoding) if sheet else None)
    _say(f"Filed {len(done.filed)}; {len(done.unchanged)} unchanged.", *done.notes)
    _say(f"Late, says the LMS: {', '.join(done.late)}." if done.late else "")
    _say(*(f"Not filed: {problem}" for problem in done.unmatched))
    if not done.filed and not done.unchanged and done.unmatched:
        raise Refusal("Nothing could be filed.")


@app.command()
def grade(
    chapter: Chapter,
    student: Student = "*",
    force: Annotated[bool, Option("--force", help="Also regrade what has not changed.")] = False,
    no_isolation: Annotated[
        bool, Option("--no-isolation", help="Run student code with all your own rights.")
    ] = False,
    workers: Annotated[int, Option(min=0, help="0 is one for each core.")] = 0,
    scheduler: Annotated[str, Option(metavar="ADDRESS", help="Grade on a Dask cluster.")] = "",
) -> None:
    """Grade submitted/ into autograded/ and the gradebook."""
    from msgspec.structs import replace

    from tensorschool.grading.grade import grade

    course = _course()
    settings = replace(
        course.settings,
        isolation=course.settings.isolation and not no_isolation,
        workers=workers or course.settings.workers,
    )
    with _progress("Grading") as advance:
        summary = grade(course, chapter, settings, student, force, scheduler, advance)
    _say(*summary.notes, summary)
    summary.raise_for_faults()


@app.command()
def feedback(
    chapter: Chapter,
    student: Student = "*",
    archive: Annotated[Path | None, Option("--zip", help="Also zip it for an LMS.")] = None,
) -> None:
    """Write feedback/."""
    from tensorschool.classroom import handouts
    from tensorschool.grading.feedback import write_feedback

    course = _course()
    with _progress("Writing") as advance:
        students = write_feedback(course, chapter, student, advance)
    if archive:
        handouts.feedback_zip(course, chapter, students, archive)
    _say(f"Wrote feedback for {len(students)} to feedback/{f' and {archive}' if archive else ''}.")


@app.command()
def export(
    chapter: Chapter,
    sheet: Annotated[Path, Option(metavar="CSV", help="The sheet from your LMS.")],
    output: Annotated[Path, Option(metavar="CSV")],
    column: Annotated[str, Option(metavar="NAME", help="Where the marks go.")] = "",
    encoding: Encoding = "",
) -> None:
    """Fill the marks into your own grade sheet."""
    from tensorschool.classroom import exporting

    _say(*exporting.export(_course(), chapter, _sheet(sheet, encoding), column, output))


@app.command()
def report(chapter: Chapter = "", output: Annotated[Path, Option()] = Path("report.html")) -> None:
    """Write one HTML page on the class, and on what it misunderstood."""
    from tensorschool.classroom.report import report

    output.write_text(report(_course(), chapter), encoding="utf-8")
    _say(f"Wrote {output}.")


@app.command()
def audit(
    path: Annotated[Path, Argument(help="A solution notebook or folder.")] = Path("solutions"),
    seeds: Annotated[int | None, Option(min=1, help="Fresh rounds per exercise.")] = None,
) -> None:
    """Prove the checks of solution notebooks."""
    from tensorschool.authoring.audit import audit_lesson, lessons_at
    from tensorschool.gradebook.config import markers_for

    sound = True
    for chapter, lesson in lessons_at(path, markers_for(path)):
        audits = audit_lesson(chapter, lesson, seeds)
        proved = sum(one.is_proved for one in audits.values())
        _say(f"{chapter.folder / lesson.file}: {proved} of {len(audits)} exercises proved")
        for name, one in audits.items():
            _say(*(f"  {name}: Fault: {fault}" for fault in one.faults))
            _say(*(f"  {name}: To make it stronger: {advice}" for advice in one.advice))
        sound &= proved == len(audits)
    raise typer.Exit(0 if sound else 1)


@app.command()
def doctor() -> None:
    """Try the device, isolation and, in a course, its set-up. Exits with 1 if any has a problem."""
    from tensorschool.classroom.doctor import examine_machine
    from tensorschool.gradebook.config import CONFIG, HOOKS
    from tensorschool.sandbox.launcher import Launcher
    from tensorschool.sandbox.protocol import Limits

    launcher, sound = Launcher(), True  # torch loads there while nbgrader loads here
    if Path(CONFIG).exists() or Path(HOOKS).exists():
        from tensorschool.classroom.course_doctor import examine_course

        findings = examine_course(Path(), launcher)
    else:
        findings = examine_machine(Limits(), launcher, None)
    for finding in findings:
        _say(finding)
        sound &= not finding.is_problem
    raise typer.Exit(0 if sound else 1)


def main() -> None:
    sys.stdout.reconfigure(errors=STAND_INS)  # type: ignore[union-attr]
    try:
        app()
    except Refusal as refusal:
        sys.exit(f"tensorschool: {refusal}")
    except OSError as error:
        sys.exit(
            f"tensorschool: {f'{error.filename}: {error.strerror}.' if error.filename else error}"
        )
