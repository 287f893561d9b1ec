"""Who is on a sheet, and which student in the gradebook each of them is."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import select

from tensorschool.classroom.sheets import EMAIL_HEADERS, ID_HEADERS, PARTICIPANT, Sheet, plain
from tensorschool.errors import Refusal
from tensorschool.gradebook.write_marks import STUDENTS, write_rows

# An id names a folder and appears in Formgrader's pages and in nbgrader's own CSV export.
_SAFE_ID = re.compile(r"\w[\w.@'-]{0,99}")


@dataclass(frozen=True)
class Person:
    row: int = -1
    ids: tuple[str, ...] = ()  # the best name for a new student first
    canvas: str = ""
    participant: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""

    def __str__(self) -> str:
        name = f"{self.first_name} {self.last_name}".strip()
        return name or next(iter(self.ids), self.canvas or f"participant {self.participant}")


def is_safe_id(text: str) -> bool:
    return _SAFE_ID.fullmatch(text) is not None


def _inert(name: str) -> str:
    """Formgrader shows names unescaped, and nbgrader's own export writes them into a sheet."""
    return " ".join(name.replace("<", "‹").replace(">", "›").split()).lstrip("=+-@ ")[:128]


def _participant_column(sheet: Sheet) -> int:
    return sheet.column("identifier") or 0


def is_moodle(sheet: Sheet) -> bool:
    """In any language, a worksheet's rows begin with its word for a participant and a number."""
    column = _participant_column(sheet)
    matches = [PARTICIPANT.fullmatch(sheet.cell(row, column)) for row in sheet.body()]
    words = [match[1] for match in matches if match]
    if not words or len(words) < len(matches) - 1 or len(set(words)) > 1:
        return False
    first, *others = map(plain, sheet.rows[sheet.header])
    if "identifier" in (first, *others):
        return True
    like_an_id = re.fullmatch(r"[A-Za-z_]{1,9}\d+", matches[0].string if matches[0] else "")
    return len(others) >= 5 and not like_an_id and (first == "id" or first not in ID_HEADERS)


def people_on(sheet: Sheet) -> list[Person]:
    moodle = is_moodle(sheet)
    canvas = sheet.column("student", "lastname") is not None and sheet.column("section") is not None
    canvas_id = sheet.column("id") if canvas else None
    number_column = _participant_column(sheet)
    not_ids = (None, number_column if moodle else canvas_id)
    id_columns = [column for name in ID_HEADERS if (column := sheet.column(name)) not in not_ids]
    email_column = sheet.column(*EMAIL_HEADERS)
    full_name = sheet.column("student", "full name", "name")
    full_name = 1 if moodle and full_name is None else full_name
    first_name = sheet.column("first name", "firstname", "given name")
    last_name = sheet.column("last name", "lastname", "surname", "family name")
    people = []
    for row in sheet.body():
        email = sheet.cell(row, email_column)
        if moodle and email_column is None:  # under a translated header
            email = next(
                (c.strip() for c in sheet.rows[row][2:] if re.fullmatch(r"\S+@\S+", c)), ""
            )
        ids = tuple(filter(None, [*(sheet.cell(row, column) for column in id_columns), email]))
        numbered = PARTICIPANT.fullmatch(sheet.cell(row, number_column)) if moodle else None
        last, _, first = sheet.cell(row, full_name).partition(",")
        if last_name is not None:
            first, last = sheet.cell(row, first_name), sheet.cell(row, last_name)
        elif not first:
            first, _, last = last.rpartition(" ")
        person = Person(
            row,
            ids,
            sheet.cell(row, canvas_id),
            numbered[2] if numbered else "",
            *map(_inert, (first, last, email)),
        )
        for text in (*ids, person.canvas):
            if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
                raise Refusal(
                    f"{sheet.path}, row {row + 1}: a spreadsheet has rounded an id to {text}."
                )
        if ids or person.canvas or person.participant:
            people.append(person)
    if not people:
        raise Refusal(f"{sheet.path} lists nobody with an id.")
    return people


class Roster:
    """The gradebook's students. It matches by ids and addresses only, never by name."""

    def __init__(self, gradebook: api.Gradebook) -> None:
        self._session = gradebook.db
        self.students = {row.id: row for row in self._session.execute(select(STUDENTS))}
        self._by_key: dict[str, set[str]] = defaultdict(set)
        self._by_number = {s.lstrip("0"): s for s in self.students if s.isdigit()}
        for row in self.students.values():
            for key in filter(None, [row.id, row.email, row.lms_user_id and f"#{row.lms_user_id}"]):
                self._by_key[key.casefold()].add(row.id)

    def name(self, student: str) -> str:
        row = self.students.get(student)
        return " ".join(filter(None, [row.first_name, row.last_name])) if row else ""

    def _student(self, person: Person) -> str:
        keys = [*person.ids, f"#{person.canvas}"]
        found = set().union(*(self._by_key.get(key.casefold(), ()) for key in keys))
        if len(found) > 1:
            raise Refusal(f"{person} could be {' or '.join(sorted(found))} in the gradebook.")
        if found:
            return found.pop()
        if person.canvas in self.students and not self.students[person.canvas].lms_user_id:
            return person.canvas
        for text in person.ids:
            if text.isdigit() and (other := self._by_number.get(text.lstrip("0"))):
                raise Refusal(
                    f"{text} is not in the gradebook, but {other} is. A spreadsheet may have "
                    "dropped the leading zeros: open the ids as text."
                )
        unnamed = f"participant-{person.participant}" if person.participant else person.canvas
        new = next(filter(is_safe_id, [*person.ids, unnamed]), None)
        if new is None:
            raise Refusal(
                f"{person.ids[0]!r} cannot be an id: use letters, digits and . _ - @ only."
            )
        if new in self.students:
            return new if person.participant else f"canvas-{new}"
        return new

    def match(self, people: list[Person]) -> dict[str, Person]:
        """Each person by their id in the gradebook, or by the one that they would be given."""
        students = [self._student(person) for person in people]
        for student, count in Counter(student.casefold() for student in students).items():
            if count > 1:
                rows = [
                    p.row + 1
                    for s, p in zip(students, people, strict=True)
                    if s.casefold() == student
                ]
                raise Refusal(f"Rows {rows[0]} and {rows[1]} of the sheet are both {student}.")
        return dict(zip(students, people, strict=True))

    def enrol(self, matched: dict[str, Person]) -> int:
        """Adds and updates, and returns how many were new. An empty cell erases nothing."""
        new, changed = [], []
        for student, person in matched.items():
            given = {"first_name": person.first_name, "last_name": person.last_name}
            given |= {"email": person.email, "lms_user_id": person.canvas}
            old = self.students.get(student)
            values = {key: value or getattr(old, key, None) for key, value in given.items()}
            if old is None:
                new.append({"id": student, **values})
            else:
                changed.append({"row": student, **values})
        write_rows(self._session, STUDENTS, new, changed)
        self._session.commit()
        return len(new)
