"""Rosters and grade sheets, as LMSs write them and as people save them again."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from tensorschool.errors import Refusal

MOST_MEGABYTES = 50
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_ROWS_ABOVE_HEADER = 20

ID_HEADERS = (
    "sis login id",
    "login id",
    "username",
    "user name",
    "login",
    "student id",
    "student number",
    "id number",
    "sis user id",
    "user id",
    "id",
)
EMAIL_HEADERS = ("email", "email address", "e mail", "e mail address")
# Moodle translates both the header and this word, but the cell is always a word and a number.
PARTICIPANT = re.compile(r"((?:[^\W\d]|[/:*()])+)\s*(\d+)")


def plain(header: str) -> str:
    return " ".join(re.sub(r"[_\-\ufeff]", " ", header).casefold().split())


@dataclass
class Sheet:
    path: Path
    rows: list[list[str]]  # all of them, exactly as read
    header: int
    delimiter: str
    newline: str
    encoding: str

    def column(self, *names: str) -> int | None:
        """The first of the names that heads a column."""
        headers = [plain(cell) for cell in self.rows[self.header]]
        for name in map(plain, names):
            if headers.count(name) > 1:
                raise Refusal(f"{self.path} has more than one column called {name!r}.")
            if name in headers:
                return headers.index(name)
        return None

    def cell(self, row: int, column: int | None) -> str:
        cells = self.rows[row]
        return " ".join(cells[column].split()) if column is not None and column < len(cells) else ""

    def body(self) -> list[int]:
        """The rows below the header, without blank ones and repeats of it."""
        below = range(self.header + 1, len(self.rows))
        return [
            r
            for r in below
            if "".join(self.rows[r]).strip() and self.rows[r] != self.rows[self.header]
        ]

    def number(self, row: int, column: int | None) -> float | None:
        text = self.cell(row, column)
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and text[-3:] == "000":
            raise Refusal(f"{self.path}, row {row + 1}: {text} may or may not mean thousands.")
        if re.fullmatch(r"\d+([.,]\d+)?|\d{1,3}([., ]\d{3})+[.,]\d\d", text):
            whole, _, fraction = text.replace(",", ".").rpartition(".")
            return float(f"{re.sub('[. ]', '', whole)}.{fraction}" if whole else fraction)
        return None

    def format_number(self, value: float) -> str:
        return f"{value:.2f}".replace(".", self.decimal_mark)

    @cached_property
    def decimal_mark(self) -> str:
        """That of the sheet's own marks. With none to go by, semicolons suggest a comma."""
        cells = (cell.strip() for row in self.rows for cell in row)
        marks = [m[1] for cell in cells if (m := re.fullmatch(r"\d+([.,])\d\d?", cell))]
        return max(".,", key=marks.count) if marks else "," if self.delimiter == ";" else "."

    @property
    def doubt(self) -> str:
        """Older encodings cannot be told apart for sure, so the reader gets to check one cell."""
        accented = (cell for row in self.rows for cell in row if not cell.isascii())
        if self.encoding.startswith("utf") or not (sample := next(accented, "")):
            return ""
        return f"Read {self.path} as {self.encoding}. If {sample!r} is wrong, pass --encoding."

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator=self.newline).writerows(self.rows)
        return text.getvalue().encode(self.encoding)


def read(path: Path, encoding: str = "") -> Sheet:
    if path.stat().st_size > MOST_MEGABYTES * 2**20:
        raise Refusal(f"{path} is larger than the limit of {MOST_MEGABYTES} MB.")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"{path} is a workbook or a zip. Save the sheet as CSV.")
    decoded = from_bytes(
        content, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1
    ).best()
    if decoded is None:
        raise Refusal(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    text = str(decoded)
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    codec = "utf_8_sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        try:
            if (header := _header(list(islice(reader, _ROWS_ABOVE_HEADER)))) is not None:
                # Strictly, or one stray quotation mark would swallow the rows below it.
                reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
                return _aligned(Sheet(path, list(reader), header, delimiter, newline, codec))
        except csv.Error as error:
            problem = f"a quotation mark is out of place ({error})"
            raise Refusal(f"{path}, line {reader.line_num} or above: {problem}.") from None
    raise Refusal(f"{path} has no column of ids. Head one `id`, `username` or `email`.")


def _aligned(sheet: Sheet) -> Sheet:
    """A name with an unquoted comma moves every cell after it under the wrong header."""
    width = len(sheet.rows[sheet.header])
    for row in sheet.body():
        cells = sheet.rows[row]
        # Empty cells beyond the header are harmless, unless they were pushed there.
        pushed = any(cell[:1] == " " and cell.strip() for cell in cells[1:])
        if "".join(cells[width:]).strip() or (cells[width:] and pushed):
            problem = (
                f"has more cells than the header. Is there a bare {sheet.delimiter!r} in a name?"
            )
            raise Refusal(f"{sheet.path}, row {row + 1} {problem}")
    return sheet


def _header(top: list[list[str]]) -> int | None:
    for index, row in enumerate(top):
        if {*ID_HEADERS, *EMAIL_HEADERS, "identifier"} & {plain(cell) for cell in row}:
            return index
    filled = [index for index, row in enumerate(top) if len(row) > 3 and row[0].strip()]
    firsts = [PARTICIPANT.fullmatch(top[index][0].strip()) for index in filled]
    return filled[0] if len(filled) > 1 and not firsts[0] and all(firsts[1:]) else None
