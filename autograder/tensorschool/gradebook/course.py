"""An nbgrader course folder, with tensorschool's settings."""

import os
import secrets
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from filelock import FileLock
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import URL, make_url
from sqlalchemy.exc import DatabaseError
from traitlets.config import Config

from tensorschool.errors import Refusal
from tensorschool.files import replace_file
from tensorschool.gradebook import migration, results
from tensorschool.gradebook.config import (
    HOOKS,
    Settings,
    load_config,
    markers_in,
    settings_in,
    time_zone,
)
from tensorschool.notebook import handed_in
from tensorschool.notebook.chapter import Chapter, lesson_paths, read_chapter


@dataclass(frozen=True)
class Course:
    directory: CourseDirectory
    config: Config

    def __post_init__(self) -> None:
        migration.upgrade(self)

    @classmethod
    def open(cls, root: Path) -> "Course":
        root = root.resolve()
        if not (root / HOOKS).exists():
            raise Refusal(
                f"{root} is not a course. Go to one, or make one with `tensorschool init`."
            )
        config = load_config(root)
        config.CourseDirectory.setdefault("root", str(root))
        return cls(CourseDirectory(config=config), config)

    @property
    def root(self) -> Path:
        return Path(self.directory.root)

    @cached_property
    def settings(self) -> Settings:
        return settings_in(self.config)

    @property
    def timezone(self) -> ZoneInfo:
        return time_zone(self.config.NbGraderAPI.get("timezone", "UTC"))

    @property
    def private(self) -> Path:
        """The folder for files that are neither handed out nor shown in Formgrader."""
        return self.root / ".tensorschool"

    @cached_property
    def secret(self) -> bytes:
        """The seed of the fresh cases. It is made on first use, and never silently made again."""
        if not self.stored_secret():
            replace_file(self.private / "secret", secrets.token_hex(32).encode())
        return self.stored_secret()

    def stored_secret(self) -> bytes:
        """Empty if there is none yet. Refuses if there was one."""
        path = self.private / "secret"
        if path.exists() and path.read_bytes().strip():
            return path.read_bytes()
        if self.graded_assignments():
            raise Refusal(
                f"{path} is lost or empty, and earlier grades used it. Restore it from a "
                "backup, or write 64 random characters into it to regrade on new cases."
            )
        return b""

    @property
    def database(self) -> URL:
        url, file = self.directory.db_url, self.root / "gradebook.db"
        if url == f"sqlite:///{file}":  # nbgrader's default, in which a `?` would end the path
            return URL.create("sqlite", database=str(file))
        return make_url(url)

    def folder(self, step: str, chapter: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        name = getattr(self.directory, f"{step}_directory")
        return Path(self.directory.format_path(name, student, chapter))

    def students(self, step: str, chapter: str) -> list[str]:
        """The students who have a folder for the chapter at that step."""
        pattern = self.folder(step, chapter, "*")
        place, top = pattern.parts.index("*"), Path(pattern.anchor)
        found = top.joinpath(*pattern.parts[:place]).glob("/".join(pattern.parts[place:]))
        return sorted(p.parts[place] for p in found if p.is_dir() and p.parts[place][0] != ".")

    def chosen_students(self, step: str, chapter: str, pattern: str) -> list[str]:
        excluded, everyone = (
            self.directory.student_id_exclude.split(","),
            self.students(step, chapter),
        )
        matching = [s for s in everyone if s == pattern or fnmatchcase(s, pattern)]
        if not (chosen := [student for student in matching if student not in excluded]):
            who = "" if pattern == "*" else f" for {pattern}"
            raise Refusal(f"There is no work on {chapter}{who} in {step}/.")
        return chosen

    def assignments(self) -> list[str]:
        """The names of the folders in `source/` that hold notebooks."""
        folders = self.folder("source", "*").parent.glob("[!.]*")
        return sorted(folder.name for folder in folders if lesson_paths(folder))

    def graded_assignments(self) -> list[str]:
        """The assignments on which tensorschool has graded somebody."""
        return [
            name
            for name in self.assignments()
            if any(
                (self.folder("autograded", name, s) / results.FILE).exists()
                for s in self.students("autograded", name)
            )
        ]

    def require(self, name: str) -> None:
        if name not in (names := self.assignments()):
            raise Refusal(f"This course has no chapter {name}. It has: {', '.join(names)}.")

    def chapter(self, name: str) -> Chapter:
        self.require(name)
        return read_chapter(self.folder("source", name), markers_in(self.config))

    def work(self, chapter: str, student: str) -> handed_in.HandedIn:
        return handed_in.collect(
            self.folder("submitted", chapter, student), self.settings.notebook_mb
        )

    def released_cells(self, chapter: str) -> frozenset[str]:
        """The digest of every version of every cell that has been released."""
        path = self.private / f"{chapter}.released"
        return frozenset(path.read_text().split() if path.exists() else ())

    def add_released_cells(self, chapter: str, versions: set[str]) -> None:
        lines = (f"{version}\n" for version in sorted(versions | self.released_cells(chapter)))
        replace_file(self.private / f"{chapter}.released", "".join(lines).encode())

    @contextmanager
    def gradebook(self, writing: bool = True) -> Iterator[Gradebook]:
        """Opens the gradebook. One command at a time may write, and another waits its turn."""
        # A new gradebook runs `alembic`, which is on the PATH only in an activated environment.
        scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "").split(os.pathsep)
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *path]))
        try:
            with ExitStack() as stack:
                if writing:
                    stack.enter_context(FileLock(self.private / "lock"))
                yield stack.enter_context(Gradebook(self.database, self.directory.course_id))
        except MissingEntry as error:
            raise Refusal(f"{error}. Run `nbgrader generate_assignment` for it first.") from None
        except DatabaseError as error:
            raise Refusal(f"The gradebook cannot be used: {error.orig}.") from None
