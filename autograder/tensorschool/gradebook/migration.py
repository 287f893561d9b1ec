"""Converts a course that version 0.2 stored. It runs once, when the course is first opened."""

import html
import json
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from filelock import FileLock

from tensorschool.checking.records import digest
from tensorschool.errors import Refusal
from tensorschool.files import replace_file
from tensorschool.gradebook import results
from tensorschool.gradebook.config import CONFIG, DATABASE_SETTING
from tensorschool.notebook import handed_in, reading
from tensorschool.notebook.chapter import Chapter

if TYPE_CHECKING:
    from tensorschool.gradebook.course import Course

FORMAT = 2
_OLD_MOST_FILES = 200


def marker_in(root: Path) -> Path:
    """The file that names a course's format. A course without it is converted."""
    return root / ".tensorschool" / "format"


def upgrade(course: "Course") -> None:
    marker = marker_in(course.root)
    if marker.exists():
        if marker.read_text().strip() != str(FORMAT):
            raise Refusal(f"{course.root} was stored by a later tensorschool. Upgrade this one.")
        return
    course.private.mkdir(mode=0o770 if course.directory.groupshared else 0o700, exist_ok=True)
    with FileLock(course.private / "lock"):
        _bring_home_gradebook(course.root)
        for name in course.graded_assignments():
            _convert_chapter(course, name)
        replace_file(marker, f"{FORMAT}\n".encode())


def _bring_home_gradebook(root: Path) -> None:
    """With a `?` in the course's path, the gradebook was stored at the part before it."""
    stray = Path(str(root).partition("?")[0])
    if stray == root or (root / "gradebook.db").exists() or not stray.is_file():
        return
    with (root / CONFIG).open("a", encoding="utf-8") as config:
        config.write(f"\n{DATABASE_SETTING}")
    shutil.copyfile(stray, root / "gradebook.db")


def _convert_chapter(course: "Course", name: str) -> None:
    digests = {}
    with suppress(Refusal):  # then its marks count as stale
        chapter = course.chapter(name)
        digests = dict.fromkeys(["", _old_chapter_digest(chapter)], chapter.digest)
    for student in course.students("autograded", name):
        folder, work = course.folder("autograded", name, student), course.work(name, student)
        # A damaged file is left as it is. Reading it later says what is wrong.
        with suppress(FileNotFoundError, ValueError, KeyError, Refusal):
            if (old := json.loads((folder / results.FILE).read_bytes()))["format"] == 1:
                lessons = {n: _lesson(folder / f"{n}.ipynb", r) for n, r in old["lessons"].items()}
                new = {
                    "format": 2,
                    "work": work.digest if _old_work_digest(work) == old["work"] else "",
                    "chapter": digests.get(old.get("checks", ""), ""),
                    "grader": "",
                    "lessons": lessons,
                }
                replace_file(folder / results.FILE, msgspec.json.encode(new))


def _old_chapter_digest(chapter: Chapter) -> str:
    parts = [
        (
            lesson.file,
            digest("\n".join(cell.source for cell in lesson.code_cells)),
            [(cell.id, cell.points) for cell in lesson.graded],
        )
        for lesson in chapter.lessons
    ]
    return sha256(repr(parts).encode()).hexdigest()


def _old_work_digest(work: handed_in.HandedIn) -> str:
    """Version 0.2 read only notebooks, modules and receipts."""
    receipts = handed_in.RECEIPTS
    names = [
        n for n in work.files if handed_in.is_notebook(n) or n.endswith(".py") or n in receipts
    ]
    names.sort(key=lambda name: (name not in receipts, ".ipynb" not in name, name.count("/")))
    read = set(names[:_OLD_MOST_FILES])
    return handed_in.HandedIn({n: data for n, data in work.files.items() if n in read}, []).digest


def _lesson(autograded: Path, old: dict[str, Any]) -> dict[str, Any]:
    """Version 0.2 kept the student's work and the verdicts only in the autograded notebook."""
    marks = {
        n: mark | {"share": float(mark["status"] == "passed")} for n, mark in old["marks"].items()
    }
    work, texts = {}, []
    for cell in reading.read(autograded)["cells"] if autograded.exists() else []:
        labels, text = cell["metadata"].get("nbgrader", {}), cell["source"]
        is_own = cell["id"].startswith("own-")
        if cell["cell_type"] != "code" and (is_own or cell["id"] in old["answered"]):
            text = html.unescape(text.partition(">")[2].removesuffix("</pre>"))
        texts += [text] if is_own or labels.get("solution") else []
        if "points" in labels:
            name = cell["id"].removeprefix("check_")
            work[name], texts = texts, []
            for output in cell.get("outputs", []) if name in marks else []:
                marks[name]["html"] = "".join(output.get("data", {}).get("text/html", ""))
    return old | {"marks": marks, "work": work}
