"""`tensorschool import`: files an LMS's download under `submitted/`."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from dateutil import parser

from tensorschool.classroom import archives, downloads
from tensorschool.classroom.downloads import Bundle, Download
from tensorschool.classroom.people import Person, Roster, is_safe_id, people_on
from tensorschool.classroom.sheets import Sheet
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.grading import imports
from tensorschool.grading.course import Course
from tensorschool.grading.imports import Import

_LONGEST_NAME = 200  # bytes


@dataclass
class Imported:
    filed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_download(course: Course, chapter: str, path: Path, sheet: Sheet | None) -> Imported:
    lessons, outcome = [lesson.name for lesson in course.lessons(chapter)], Imported()
    with archives.opened(path, str(path)) as (archive, entries), course.gradebook() as gradebook:
        download, roster = downloads.sort_out(entries, chapter, lessons), Roster(gradebook)
        if not download.bundles:
            raise Refusal(f"{path} is no Canvas or Moodle download, and has no students' folders.")
        people = roster.match(people_on(sheet) if sheet else _people_in(download))
        owners = _owners(download, people, outcome)
        times = {s: _time(course, sheet, people[s]) for s in owners} if sheet else {}
        if download.kind == "moodle" and not any(times.values()):
            outcome.notes.append("With no English worksheet to give times, nobody counts as late.")
        roster.enrol(people)
        known = imports.read(course, chapter)
        try:
            for student, bundle in owners.items():
                time = times.get(student)
                late = bundle.late or (sheet is not None and _said_late(sheet, people[student]))
                attempt = int(time.timestamp()) if time else bundle.attempt
                if 0 < attempt < known.get(student, Import()).attempt:
                    outcome.notes.append(
                        f"{student}: kept the later attempt that was already here."
                    )
                    continue
                try:
                    files = _unpack(archive, entries, bundle)
                except (Refusal, *archives.DAMAGED) as error:
                    outcome.unmatched.append(f"{student}'s files cannot be read: {error}")
                    continue
                if time:
                    files["timestamp.txt"] = f"{time:%Y-%m-%d %H:%M:%S.%f} UTC".encode()
                changed = _file(course, chapter, student, files)
                (outcome.filed if changed else outcome.unchanged).append(student)
                outcome.late += [student] if late else []
                known[student] = Import(
                    late, attempt, people[student].participant, bundle.feedback_prefix
                )
        finally:
            imports.save(course, chapter, known)
    if absent := sorted(people.keys() - owners.keys()):
        outcome.notes.append(f"Nothing from {', '.join(absent)}.")
    return outcome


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


def _unpack(
    archive: zipfile.ZipFile, entries: archives.Entries, bundle: Bundle
) -> dict[str, bytes]:
    """A zip that the student handed in is unpacked too, one level deep."""
    files: dict[str, bytes] = {}
    room = archives.MOST_MEGABYTES_EACH * 2**20

    def take(source: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
        nonlocal room
        if (room := room - info.file_size) < 0:
            raise Refusal(f"they pass the limit of {archives.MOST_MEGABYTES_EACH} MB.")
        return source.read(info)

    for name, path in bundle.files.items():
        content = take(archive, entries[path])
        if name.lower().endswith(".zip"):
            with archives.opened(io.BytesIO(content), name) as (inner, inner_entries):
                files |= {
                    f"{name[:-4]}/{p}": take(inner, info) for p, info in inner_entries.items()
                }
        elif name != "timestamp.txt" or not bundle.feedback_prefix:  # an LMS's time is not theirs
            files[name] = content
    for name in files:
        path = PurePosixPath(name)
        too_long = (
            max(len(part.encode(errors="replace")) for part in (*path.parts, "")) > _LONGEST_NAME
        )
        inside_file = any(str(parent) in files for parent in path.parents)
        if path.is_absolute() or not path.parts or ".." in path.parts or too_long or inside_file:
            raise Refusal(f"{name[:80]!r} cannot be a file's name.")
    return files


def _file(course: Course, chapter: str, student: str, files: dict[str, bytes]) -> bool:
    """Whether anything changed. What was there before is put aside, not deleted."""
    folder = course.folder("submitted", chapter, student)
    old = {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }
    if old == files:
        return False
    if old:
        when = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
        replace_folder(course.private / "replaced" / chapter / student / when, old)
    replace_folder(folder, files)
    return True
