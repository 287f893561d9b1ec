"""Puts a student's new attempt under `submitted/`, and loses nothing of the earlier one."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.gradebook.course import Course
from tensorschool.notebook import reading
from tensorschool.notebook.handed_in import RECEIPTS, is_notebook
from tensorschool.notebook.matching import names_in

Files = dict[str, bytes]


class Filer:
    def __init__(self, course: Course, chapter: str) -> None:
        self._course, self._chapter = course, chapter
        self._exercises: dict[Path, set[str]] = {}
        for name in course.assignments():
            with suppress(Refusal):  # another chapter may be half written
                read = course.chapter(name)
                if name == chapter or not read.ordinary:
                    self._exercises |= {read.folder / one.file: one.names for one in read.lessons}
        self._lessons_of = lru_cache(maxsize=32)(self._recognise)

    def _recognise(self, notebook: bytes) -> set[Path]:
        """The lesson that a notebook is most like, and any other that it has half of."""
        try:
            names = names_in(reading.cells_of(reading.parse(notebook, "")))
        except Refusal:
            return set()
        shared = {path: len(own & names) for path, own in self._exercises.items() if own & names}
        most = max(shared.values(), default=0)
        return {p for p, count in shared.items() if count >= min(most, len(self._exercises[p]) / 2)}

    def _recognised(self, files: Files) -> set[Path]:
        return {
            path for name in filter(is_notebook, files) for path in self._lessons_of(files[name])
        }

    def lessons_in(self, files: Files) -> set[Path]:
        return {path for path in self._recognised(files) if path.parent.name == self._chapter}

    def likeliest_chapter(self, attempts: Iterable[Files]) -> str:
        votes = Counter({self._chapter: 0})
        for files in attempts:
            chapters = {lesson.parent.name for lesson in self._recognised(files)}
            votes.update(chapters & {self._chapter} or chapters)
        return max(votes, key=votes.__getitem__)

    def earlier(self, student: str) -> Files:
        folder = self._course.folder("submitted", self._chapter, student)
        paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def still_needed(self, old: Files, new: Files) -> Files:
        """The lessons, modules and data that a new attempt lacks."""
        if not old or old == new:
            return {}
        sent, names = self.lessons_in(new), {PurePosixPath(name).name for name in new}
        taken = {*new, *(str(folder) for name in new for folder in PurePosixPath(name).parents)}
        kept: Files = {}
        for name, content in old.items():
            lessons = self.lessons_in({name: content})
            is_other_file = not (lessons or ".ipynb" in name or name in RECEIPTS)
            if lessons - sent or (is_other_file and PurePosixPath(name).name not in names):
                free = name
                while free in taken or (free != name and free in old):
                    free = f"earlier/{free}"
                kept[free] = content
                taken.add(free)
        return kept

    def replace(self, student: str, old: Files, new: Files) -> None:
        """What was there is put aside, not deleted."""
        if old:
            aside = self._course.private / "replaced" / self._chapter / student
            replace_folder(aside / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}", old)
        replace_folder(self._course.folder("submitted", self._chapter, student), new)
