"""An nbgrader course folder, with tensorschool's settings."""

import logging
import os
import secrets
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from filelock import FileLock
from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import DatabaseError
from traitlets.config import Config
from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader

from tensorschool.errors import Refusal
from tensorschool.sandbox.protocol import Limits

CONFIG = "nbgrader_config.py"
HOOKS = "nbgrader_config.json"
_LOG = logging.getLogger(__name__)  # not nbgrader's, whose every debug line Formgrader displays


class Settings(Limits, frozen=True, forbid_unknown_fields=True):
    """`c.Tensorschool` in nbgrader_config.py."""

    workers: int = 0  # one for each core
    late_percent_per_day: float = 0.0


def load_config(root: Path) -> Config:
    """nbgrader's own files, but a broken one is an error here, where nbgrader would skip it."""
    config = Config()
    for folder in reversed([root, *map(Path, jupyter_config_path())]):
        for loader, name in ((PyFileConfigLoader, CONFIG), (JSONFileConfigLoader, HOOKS)):
            try:
                if (folder / name).exists():
                    config.merge(loader(name, path=str(folder), log=_LOG).load_config())
            except Exception as error:
                raise Refusal(
                    f"{folder / name} is broken: {type(error).__name__}: {error}"
                ) from None
    return config


@dataclass(frozen=True)
class Course:
    directory: CourseDirectory
    config: Config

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
        # From the command line, traitlets gives its own subclass of str.
        given = {
            k: str(v) if isinstance(v, str) else v for k, v in self.config.Tensorschool.items()
        }
        try:
            return msgspec.convert(given, Settings, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal(f"c.Tensorschool in {CONFIG}: {error}") from None

    @property
    def timezone(self) -> ZoneInfo:
        return time_zone(self.config.NbGraderAPI.get("timezone", "UTC"))

    @property
    def private(self) -> Path:
        """Neither handed out like `source/` nor displayed like the config."""
        folder = self.root / ".tensorschool"
        folder.mkdir(mode=0o770 if self.directory.groupshared else 0o700, exist_ok=True)
        return folder

    @property
    def secret(self) -> bytes:
        path = self.private / "secret"
        if not path.exists():
            path.write_text(secrets.token_hex(32))
        return path.read_bytes()

    def folder(self, step: str, chapter: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        name = getattr(self.directory, f"{step}_directory")
        return Path(self.directory.format_path(name, student, chapter))

    def students(self, step: str, chapter: str) -> list[str]:
        """Those who have a folder for the chapter at that step."""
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

    def chapters(self) -> list[str]:
        """The assignments that are made of tensorschool's lessons."""
        folder = self.folder("source", "*").parent
        ours = (
            p for p in folder.glob("*/*.ipynb") if b"from tensorschool import" in p.read_bytes()
        )
        return sorted({path.parent.name for path in ours})

    def require(self, chapter: str) -> None:
        if chapter not in (chapters := self.chapters()):
            raise Refusal(f"This course has no chapter {chapter}. It has: {', '.join(chapters)}.")

    def lessons(self, chapter: str) -> list[Path]:
        self.require(chapter)
        return sorted(self.folder("source", chapter).glob("[!.]*.ipynb"))

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        """One command at a time has the gradebook; another waits its turn."""
        # A new gradebook runs `alembic`, which is on the PATH only in an activated environment.
        scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "").split(os.pathsep)
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *path]))
        try:
            with (
                FileLock(self.private / "lock"),
                Gradebook(self.directory.db_url, self.directory.course_id) as gradebook,
            ):
                yield gradebook
        except MissingEntry as error:
            raise Refusal(f"{error}. Run `nbgrader generate_assignment` for it first.") from None
        except DatabaseError as error:
            raise Refusal(f"The gradebook cannot be used: {error.orig}.") from None


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Refusal(f"{name} is not a time zone. Name one like Europe/Berlin.") from None
