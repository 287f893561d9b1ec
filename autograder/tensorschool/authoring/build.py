"""Builds `notebooks/` from `solutions/`, rewriting only what is out of date."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from tensorschool.authoring import contents, solutions
from tensorschool.authoring.edition import neighbours, student_edition, to_bytes
from tensorschool.checking import records
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.judging.mistakes import behave_alike
from tensorschool.checking.model import Attempt, Case, Check, Observation, Task
from tensorschool.checking.values import Fields
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.labels import labelled


def load(path: Path) -> solutions.Solution:
    return solutions.load(path, {cell.id: cell.source for cell in student_edition(path).cells})


def lesson_changes(path: Path, target: Path) -> Iterator[tuple[Path, bytes]]:
    """The files of one lesson that differ from what they should be, with their right content."""
    lessons = sorted(path.parents[1].glob("*/*.ipynb"))
    links = neighbours(path, lessons) | {"Contents": f"../{contents.CONTENTS}"}
    built = target / path.parent.name / path.name
    yield from _if_changed(path, to_bytes(labelled(reading.read(path), path.name)))
    yield from _if_changed(built, to_bytes(student_edition(path, links)))
    record, stored = load(path).record(), built.with_suffix(records.SUFFIX)
    with suppress(Refusal, FileNotFoundError):
        if _same_record(records.read(stored), record):
            return
    yield stored, records.to_bytes(record)


def index_changes(source: Path, target: Path) -> Iterator[tuple[Path, bytes]]:
    for name, text in contents.pages(sorted(source.glob("*/*.ipynb"))).items():
        yield from _if_changed(target / name, text.encode())


def orphans(source: Path, target: Path) -> list[Path]:
    """Built files whose solution is gone."""
    built = (path for path in target.glob("*/*") if path.is_file())
    return [p for p in built if not (source / p.relative_to(target)).with_suffix(".ipynb").exists()]


def _if_changed(path: Path, content: bytes) -> Iterator[tuple[Path, bytes]]:
    if not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != content:
        yield path, content


def build(source: Path, target: Path, only: list[Path]) -> Iterator[Path]:
    """Builds the lessons in `only`, or all of them, and yields each file that it changes."""
    lessons = [lesson for path in only or [source] for lesson in reading.find(path)]
    changes = [change for lesson in lessons for change in lesson_changes(lesson, target)]
    if not only:
        changes += index_changes(source, target)
        for orphan in orphans(source, target):
            orphan.unlink()
            yield orphan
    for path, content in changes:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        yield path


def _same_record(old: records.Record, new: records.Record) -> bool:
    """Within tolerance, since another processor rounds differently."""
    return (
        replace(old, checks={}) == replace(new, checks={})
        and list(old.checks) == list(new.checks)
        and all(_same_check(old.checks[name], check) for name, check in new.checks.items())
    )


def _same_check(old: Check, new: Check) -> bool:
    def words(check: Check) -> object:
        edges = [(case.edge, case.only_on) for case in check.visible.cases]
        explanations = [mistake.explanation for mistake in check.mistakes]
        return check.task, check.hints, edges, explanations, check.visible.labels

    def attempts(check: Check) -> list[Attempt]:
        return [check.visible.reference, *(mistake.attempt for mistake in check.mistakes)]

    def same_case(one: Case, other: Case) -> bool:
        seen = (Observation(Fields(case.arguments)) for case in (one, other))
        return difference(Task(""), *seen) is None

    if new.task.prediction:
        return old == new
    return (
        words(old) == words(new)
        and all(map(same_case, old.visible.cases, new.visible.cases))
        and all(behave_alike(new.task, *p) for p in zip(attempts(old), attempts(new), strict=True))
    )
