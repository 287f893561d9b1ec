"""Builds `notebooks/` from `solutions/`, rewriting only what is out of date."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from tensorschool.authoring import contents, references
from tensorschool.authoring.edition import neighbours, student_edition, to_bytes
from tensorschool.authoring.release_rules import require_releasable
from tensorschool.checking import records
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.judging.mistakes import behave_alike
from tensorschool.checking.model import Attempt, Case, Check, Observation, Task
from tensorschool.checking.values import Fields
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.chapter import Chapter, read_chapter
from tensorschool.notebook.lesson import Lesson

Change = tuple[Path, bytes]  # a file that is out of date, and its right content


def read_course(source: Path) -> list[Chapter]:
    return [read_chapter(folder) for folder in sorted({p.parent for p in source.glob("*/*.ipynb")})]


def lesson_changes(
    course: Sequence[Chapter], chapter: Chapter, lesson: Lesson, target: Path
) -> Iterator[Change]:
    links = neighbours(chapter, lesson, course) | {"Contents": f"../{contents.CONTENTS}"}
    built = target / chapter.name / lesson.file
    yield from _if_changed(chapter.folder / lesson.file, to_bytes(lesson.notebook))
    yield from _if_changed(built, to_bytes(student_edition(chapter, lesson, links)))
    with references.loaded(chapter, lesson) as exercises:
        record = references.make_record(chapter, lesson, exercises)
    stored = built.with_suffix(records.SUFFIX)
    with suppress(Refusal, FileNotFoundError):
        if _same_record(records.read(stored), record):
            return
    yield stored, records.to_bytes(record)


def other_changes(course: Sequence[Chapter], target: Path) -> Iterator[Change]:
    """The table of contents, the index, and the files that chapters release."""
    for name, text in contents.pages(course).items():
        yield from _if_changed(target / name, text.encode())
    for chapter in course:
        for name, content in chapter.starter_files.items():
            yield from _if_changed(target / chapter.name / name, content)


def orphans(source: Path, target: Path) -> list[Path]:
    """Built lessons whose solution is gone. A notebook with no record beside it was not built."""
    built = (path.with_suffix(".ipynb") for path in target.glob(f"*/*{records.SUFFIX}"))
    gone = [path for path in built if not (source / path.relative_to(target)).exists()]
    return [p for path in gone for p in (path, path.with_suffix(records.SUFFIX)) if p.exists()]


def _if_changed(path: Path, content: bytes) -> Iterator[Change]:
    stored = path.read_bytes() if path.exists() else None
    if stored is None or content not in (stored, stored.replace(b"\r\n", b"\n")):
        yield path, content


def build(source: Path, target: Path, only: list[Path]) -> Iterator[Path]:
    """Builds the lessons in `only`, or all of them, and yields each file that it changes."""
    course = read_course(source)
    wanted = {lesson.resolve() for path in only or [source] for lesson in reading.find(path)}
    changes: list[Change] = []
    for chapter in course:
        require_releasable(chapter)
        for lesson in chapter.lessons:
            if (chapter.folder / lesson.file).resolve() in wanted:
                changes += lesson_changes(course, chapter, lesson, target)
    for path, content in [*changes, *other_changes(course, target)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        yield path
    for orphan in orphans(source, target):
        orphan.unlink()
        yield orphan


def _same_record(old: records.Record, new: records.Record) -> bool:
    """Whether two records are equal within tolerance: processors round differently."""
    return (
        replace(old, checks={}) == replace(new, checks={})
        and list(old.checks) == list(new.checks)
        and all(_same_check(old.checks[name], check) for name, check in new.checks.items())
    )


def _same_check(old: Check, new: Check) -> bool:
    def words(check: Check) -> object:
        edges = [(case.edge, case.only_on) for case in check.visible.cases]
        explanations = [mistake.explanation for mistake in check.mistakes]
        measured = any(seen.margins for seen in check.visible.reference.observations)
        return check.task, check.hints, edges, explanations, check.visible.labels, measured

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
