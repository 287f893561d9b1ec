"""`tensorschool export`: fills a chapter's marks into the instructor's own sheet."""

import re
from pathlib import Path

from tensorschool.classroom.people import Person, Roster, is_moodle, people_on
from tensorschool.classroom.sheets import Sheet, plain
from tensorschool.errors import Refusal
from tensorschool.gradebook import lateness, lms_receipts
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.staleness import ungraded


def export(course: Course, chapter: str, sheet: Sheet, name: str, output: Path) -> list[str]:
    """Returns what the instructor should be told."""
    waiting = ungraded(course, course.chapter(chapter))
    with course.gradebook(writing=False) as gradebook:
        grades = lateness.marks_with_penalties(course, gradebook, chapter)
        people = Roster(gradebook).match(people_on(sheet))
    marks = {student: total for student, total in grades.totals.items() if student not in waiting}
    if not marks:
        raise Refusal(f"Nobody has an up-to-date grade. Run `tensorschool grade {chapter}`.")
    people = _by_participant(course, chapter, people, set(grades.marks))
    column = _column(sheet, chapter, name, list(people.values()))
    scale = maximum = _canvas_maximum(sheet, column)
    for student in marks.keys() & people.keys():
        row = people[student].row
        scale = _moodle_maximum(sheet, row, column) if people[student].participant else maximum
        mark = marks[student] * (1 if scale is None else scale / grades.possible)
        sheet.rows[row] += [""] * (column + 1 - len(sheet.rows[row]))
        sheet.rows[row][column] = sheet.format_number(mark)
    output.write_bytes(sheet.to_bytes())
    title = sheet.rows[sheet.header][column]
    told = {
        "Left as they were, with no work handed in": people.keys() - marks.keys() - waiting,
        "Left as they were, with new work or checks that are not graded yet": waiting,
        "Graded, but not on the sheet": marks.keys() - people.keys(),
        "Not final, since marking by hand is still to do": marks.keys() & grades.awaiting,
        "Flagged for you to look at (the report says why)": marks.keys() & grades.flagged,
    }
    filled = f"Filled in {len(marks.keys() & people.keys())} marks under {title!r} in {output},"
    filled += f" out of {scale or grades.possible:g}."
    return [filled, *(f"{what}: {', '.join(sorted(who))}." for what, who in told.items() if who)]


def _by_participant(
    course: Course, chapter: str, people: dict[str, Person], graded: set[str]
) -> dict[str, Person]:
    """Work that was imported without a worksheet is known only by Moodle's number."""
    imported = lms_receipts.read(course, chapter)
    numbers = [
        imported[student].participant == person.participant
        for student, person in people.items()
        if person.participant and student in imported and imported[student].participant
    ]
    if numbers and not any(numbers):
        raise Refusal(f"This worksheet is not for {chapter}: its participant numbers differ.")
    owners = {
        entry.participant: student for student, entry in imported.items() if entry.participant
    }
    return {
        student if student in graded else owners.get(person.participant, student): person
        for student, person in people.items()
    }


def _column(sheet: Sheet, chapter: str, name: str, people: list[Person]) -> int:
    """The named column, the chapter's, or the one called Grade. A plain roster gains one."""
    headers = sheet.rows[sheet.header]
    # Canvas puts the assignment's number after its title.
    titles = [plain(re.sub(r"\(\d+\)\s*$", "", header)) for header in headers]
    for wanted in [name] if name else [chapter, "grade"]:
        found = [
            i for i, header in enumerate(headers) if plain(wanted) in (plain(header), titles[i])
        ]
        if not found and not name and wanted == chapter:
            near = [index for index, title in enumerate(titles) if plain(chapter) in title]
            # One that has marks already may be another piece of work on this chapter.
            found = [i for i in near if not any(sheet.cell(person.row, i) for person in people)]
        if len(found) > 1:
            options = " or ".join(repr(headers[index]) for index in found)
            raise Refusal(f"The marks could go under {options}. Choose with --column.")
        if found:
            return found[0]
    if name or is_moodle(sheet) or sheet.column("section") is not None:
        problem = f"has no column {name!r}" if name else f"has no column for {chapter}"
        raise Refusal(f"{sheet.path} {problem}. Give --column one of: {', '.join(headers)}.")
    width = max(map(len, sheet.rows))
    headers += [""] * (width - len(headers)) + [chapter]
    return width


def _canvas_maximum(sheet: Sheet, column: int) -> float | None:
    """From the row that Canvas calls Points Possible."""
    for row in sheet.body():
        if "points possible" in map(plain, sheet.rows[row]) and sheet.cell(row, column):
            return _maximum(sheet, row, column)
    return None


def _moodle_maximum(sheet: Sheet, row: int, column: int) -> float | None:
    """Moodle writes it next to the grade, under a header that may be translated."""
    named = sheet.column("maximum grade")
    if named is None and not sheet.cell(row, column + 1):
        return None
    return _maximum(sheet, row, column + 1 if named is None else named)


def _maximum(sheet: Sheet, row: int, column: int) -> float:
    if not (maximum := sheet.number(row, column)):
        text = sheet.cell(row, column)
        raise Refusal(
            f"{sheet.path}, row {row + 1}: the maximum mark {text!r} is not a positive number."
        )
    return maximum
