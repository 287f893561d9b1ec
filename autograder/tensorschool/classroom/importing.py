"""`tensorschool import`: files an LMS's download under `submitted/`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path

from dateutil import parser
from msgspec.structs import replace

from tensorschool.classroom import archives, downloads
from tensorschool.classroom.downloads import Bundle, Download
from tensorschool.classroom.filing import Filer, Files
from tensorschool.classroom.people import Person, Roster, is_safe_id, people_on
from tensorschool.classroom.sheets import Sheet
from tensorschool.errors import Refusal
from tensorschool.gradebook import lms_receipts
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.lateness import time_in
from tensorschool.gradebook.lms_receipts import Import

_SAMPLE = 20  # students


@dataclass
class Imported:
    filed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_download(course: Course, chapter: str, path: Path, sheet: Sheet | None) -> Imported:
    lessons, outcome = [lesson.file for lesson in course.chapter(chapter).lessons], Imported()
    filer, listed = Filer(course, chapter), people_on(sheet) if sheet else []
    with archives.opened(path, str(path)) as (archive, entries), course.gradebook() as gradebook:
        roster = Roster(gradebook)
        ids = {text.casefold() for text in chain(roster.students, *(p.ids for p in listed))}
        download = downloads.sort_out(entries, chapter, lessons, ids)
        if not download.bundles:
            raise Refusal(f"{path} is no Canvas or Moodle download, and has no students' folders.")
        unpack = partial(archives.unpack, archive, entries)
        # Downloads all have much the same name, so the wrong one is easily given.
        if (likeliest := filer.likeliest_chapter(_sample(unpack, download))) != chapter:
            raise Refusal(f"{path} holds work on {likeliest}, not on {chapter}.")
        people = roster.match(listed or _people_in(download))
        owners = _owners(download, people, outcome)
        times = {s: _time(course, sheet, people[s]) for s in owners} if sheet else {}
        if download.kind == "moodle" and not any(times.values()):
            outcome.notes.append("With no English worksheet to give times, nobody counts as late.")
        if not sheet and (new := sorted(people.keys() - roster.students.keys())):
            outcome.notes.append(f"New to the gradebook: {', '.join(new)}.")
        roster.enrol(people)
        known = lms_receipts.read(course, chapter)
        try:
            for student, bundle in owners.items():
                try:
                    files = unpack(bundle)
                except Refusal as refusal:
                    outcome.unmatched.append(f"{student}'s files cannot be read: {refusal}")
                    continue
                late = bundle.late or (sheet is not None and _said_late(sheet, people[student]))
                said = Import(
                    late, bundle.attempt, people[student].participant, bundle.feedback_prefix
                )
                if time := times.get(student):
                    files["timestamp.txt"] = f"{time:%Y-%m-%d %H:%M:%S.%f} UTC".encode()
                with suppress(ValueError, OverflowError):  # grading reports an unreadable time
                    if time := time_in(files):
                        said = replace(said, attempt=int(time.replace(tzinfo=UTC).timestamp()))
                is_older = student in known and said.precedes(known[student])
                if _file(filer, student, files, is_older, outcome):
                    known[student] = said
                    outcome.late += [student] if late else []
        finally:
            lms_receipts.save(course, chapter, known)
    if absent := sorted(people.keys() - owners.keys()):
        outcome.notes.append(f"Nothing from {', '.join(absent)}.")
    return outcome


def _file(filer: Filer, student: str, new: Files, is_older: bool, outcome: Imported) -> bool:
    """Whether this is now the student's attempt."""
    old = filer.earlier(student)
    if old != new and filer.lessons_in(old) and (is_older or not filer.lessons_in(new)):
        why = "is later" if is_older else "holds a lesson, unlike this one"
        outcome.notes.append(f"{student}: kept the attempt that was already here, which {why}.")
        return False
    kept = filer.still_needed(old, new)
    if old == new | kept:
        outcome.unchanged.append(student)
        return True
    filer.replace(student, old, new | kept)
    outcome.filed.append(student)
    if kept:
        outcome.notes.append(f"{student}: kept {', '.join(kept)} from the earlier attempt.")
    return True


def _sample(unpack: Callable[[Bundle], Files], download: Download) -> Iterator[Files]:
    for bundle in islice(download.bundles.values(), _SAMPLE):
        with suppress(Refusal):
            yield unpack(bundle)


def _people_in(download: Download) -> list[Person]:
    """With no sheet, people are known only by what the file names say."""
    if download.kind == "canvas":
        return [Person(canvas=user) for user in download.bundles]
    if download.kind == "moodle":
        return [Person(participant=number) for number in download.bundles]
    return [Person(ids=(folder,)) for folder in download.bundles if is_safe_id(folder)]


def _owners(download: Download, people: dict[str, Person], outcome: Imported) -> dict[str, Bundle]:
    claims: dict[str, set[str]] = {}
    for student, person in people.items():
        keys = {"canvas": [person.canvas], "moodle": [person.participant]}
        for key in keys.get(download.kind, [student, *person.ids]):
            claims.setdefault(key.casefold(), set()).add(student)
    found: dict[str, list[Bundle]] = {}
    for key, bundle in download.bundles.items():
        students = sorted(claims.get(key.casefold(), ()))
        if len(students) == 1:
            found.setdefault(students[0], []).append(bundle)
        else:
            why = f"could be {' or '.join(students)}" if students else "matches nobody"
            outcome.unmatched += [f"{path} ({key} {why})" for path in bundle.files.values()]
    for student, bundles in found.items():
        if len(bundles) > 1:
            paths = (path for bundle in bundles for path in bundle.files.values())
            outcome.unmatched += [f"{path} ({student} has several folders)" for path in paths]
    outcome.unmatched += [
        f"{path} (its name says nothing of whose it is)" for path in download.strays
    ]
    return {student: bundles[0] for student, bundles in found.items() if len(bundles) == 1}


def _time(course: Course, sheet: Sheet, person: Person) -> datetime | None:
    """Moodle's time of submission, which it writes in the zone of whoever downloads the sheet."""
    text = sheet.cell(person.row, sheet.column("last modified (submission)"))
    if text in ("", "-"):
        return None
    try:
        if not re.search(r"[A-Za-z]{3}|^\d{4}-", text):
            raise ValueError("day and month could be either way round")
        time = parser.parse(text)
    except (ValueError, OverflowError) as error:
        raise Refusal(
            f"{sheet.path}, row {person.row + 1}: cannot read the time {text!r} ({error}). "
            "Use the worksheet as Moodle wrote it."
        ) from None
    return time.replace(tzinfo=time.tzinfo or course.timezone).astimezone(UTC)


def _said_late(sheet: Sheet, person: Person) -> bool:
    status = sheet.cell(person.row, sheet.column("status")) if person.participant else ""
    return re.search(r"\blate\b", status) is not None
