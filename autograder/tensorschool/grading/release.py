"""Makes `release/` from `source/`."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorschool.authoring.edition import Editions, student_edition, to_bytes
from tensorschool.checking import records
from tensorschool.errors import Refusal
from tensorschool.files import shipped_edition
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.register_cells import enter
from tensorschool.grading import keys, workers
from tensorschool.notebook import reading
from tensorschool.notebook.labels import HIDDEN, SOLUTION

_ANSWERS = re.compile(f"{SOLUTION}|{HIDDEN}".encode())


def release(course: Course, chapter: str) -> list[Path]:
    """Returns the other files in `source/` that were held back because they hold answers."""
    editions = {source: student_edition(source) for source in course.lessons(chapter)}
    stored = {source: _stored_record(course, source) for source in editions}
    changed = {source: editions[source] for source, path in stored.items() if not path}
    fresh = lesson_keys(course, changed, secret=None) if changed else {}
    files = {}
    for source, path in stored.items():
        files[source.name] = to_bytes(editions[source])
        record = path.read_bytes() if path else records.to_bytes(fresh[source.stem].record)
        files[source.with_suffix(records.SUFFIX).name] = record
    held_back = []

    def copy(source: str, target: str) -> None:
        if _holds_answers(Path(source)):
            held_back.append(Path(source))
        else:
            shutil.copy2(source, target)

    with course.gradebook() as gradebook:
        enter(gradebook, chapter, editions)
        cells = {cell.version for e in editions.values() for cell in reading.cells_of(e)}
        with (course.private / f"{chapter}.released").open("a") as log:
            log.writelines(f"{version}\n" for version in cells - released_cells(course, chapter))
        target = course.folder("release", chapter)
        shutil.rmtree(target, ignore_errors=True)
        unreleased = shutil.ignore_patterns(".*", "*.ipynb", *course.directory.ignore)
        shutil.copytree(
            course.folder("source", chapter), target, copy_function=copy, ignore=unreleased
        )
        for name, content in files.items():
            (target / name).write_bytes(content)
    return held_back


def _holds_answers(path: Path) -> bool:
    """As a lesson's Jupytext pair, HTML export or backup does, also inside an archive."""
    with TemporaryDirectory() as unpacked:
        with suppress(shutil.ReadError):
            shutil.unpack_archive(path, unpacked)
        files = [path, *filter(Path.is_file, Path(unpacked).rglob("*"))]
        return any(_ANSWERS.search(file.read_bytes()) for file in files)


def released_cells(course: Course, chapter: str) -> frozenset[str]:
    """Every version of every cell that has been released."""
    path = course.private / f"{chapter}.released"
    return frozenset(path.read_text().split() if path.exists() else ())


def lesson_keys(
    course: Course, editions: Editions, secret: bytes | None
) -> dict[str, keys.LessonKey]:
    """Runs the references, in a process of their own. With no secret there are no fresh cases."""
    with workers.processes(1, wait=False) as pool:  # torch takes most of a second to exit
        jobs = {
            source.stem: pool.submit(
                keys.work_out,
                source,
                json.loads(json.dumps(edition)),  # plain, so that it need not load nbformat
                _stored_record(course, source),
                secret,
            )
            for source, edition in editions.items()
        }
        return {lesson: job.result() for lesson, job in jobs.items()}


def _stored_record(course: Course, source: Path) -> Path | None:
    """A record that was made from this very code, which saves running the mistakes again."""
    chapter, stamp = source.parent.name, reading.stamp(source)
    for folder in (course.folder("release", chapter), shipped_edition() / chapter):
        path = folder / source.with_suffix(records.SUFFIX).name
        with suppress(Refusal, FileNotFoundError):
            if records.read(path).stamp == stamp:
                return path
    return None
