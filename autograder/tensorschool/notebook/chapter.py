"""A chapter as one value, read once from its folder: lessons, files and settings."""

import ast
import tomllib
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from hashlib import sha256
from pathlib import Path, PurePath
from typing import Annotated, Any

import msgspec

from tensorschool.checking import records
from tensorschool.checking.values import Data
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.code import analyse
from tensorschool.notebook.declarations import Declaration, without_wording
from tensorschool.notebook.labels import located
from tensorschool.notebook.lesson import Lesson, has_exercises, read_lesson
from tensorschool.notebook.markers import SOLUTION, Markers
from tensorschool.notebook.planner import needed_for

SETTINGS = "chapter.toml"
MOST_MEGABYTES = 200  # of a chapter's files, which every grading process holds

Files = dict[str, bytes]  # by relative path


class ChapterLimits(Data, frozen=True, forbid_unknown_fields=True):
    """Limits that replace the course's own for this chapter."""

    seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None
    memory_mb: Annotated[int, msgspec.Meta(gt=0)] | None = None
    scratch_mb: Annotated[int, msgspec.Meta(gt=0)] | None = None


class Settings(Data, frozen=True, forbid_unknown_fields=True):
    """The content of chapter.toml. docs/authors.md describes it."""

    files: tuple[str, ...] = ()
    hidden_files: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    defaults: dict[str, Any] = {}
    limits: ChapterLimits = ChapterLimits()


class Module(Data, frozen=True):
    """A Python file that holds answers."""

    starter: str
    solved: str


@dataclass(frozen=True)
class Chapter:
    folder: Path
    ordinary: bool  # an nbgrader assignment with none of tensorschool's exercises
    markers: Markers
    settings: Settings
    lessons: tuple[Lesson, ...]
    modules: dict[str, Module]  # by file name
    files: Files  # released, and present wherever code runs
    hidden_files: Files  # present only where references and declarations run
    withheld: tuple[str, ...]  # every file that is not released

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def starter_files(self) -> Files:
        """What students receive beside the lessons."""
        return self.files | {name: m.starter.encode() for name, m in self.modules.items()}

    @property
    def reference_files(self) -> Files:
        """The folder in which the references run."""
        solved = {name: module.solved.encode() for name, module in self.modules.items()}
        return self.files | self.hidden_files | solved

    @property
    def exercises(self) -> dict[str, Declaration]:
        return {name: one for lesson in self.lessons for name, one in lesson.exercises.items()}

    def reference_code(self, name: str) -> str:
        """The code of one reference answer, with its helpers and without any other answer."""
        exercises = self.exercises
        if not (module := exercises[name].module):
            return next(c.solved for one in self.lessons for c in one.cells if c.id == name)
        body = analyse(self.modules[f"{module}.py"].solved).tree.body
        codes = (analyse(ast.unparse(statement)) for statement in body)
        return needed_for(
            name, [c.source for c in codes if not c.defines & exercises.keys() - {name}]
        )

    @cached_property
    def digest(self) -> str:
        """A digest of all that a mark depends on. Rewording text or hints leaves it unchanged."""
        parts: list[object] = [self.settings.limits, self._files_digest]
        for lesson in self.lessons:
            parts += [lesson.name, [(cell.id, cell.points) for cell in lesson.graded]]
            parts += [without_wording(analyse(cell.source)) for cell in lesson.code_cells]
        return _digest(parts)

    def stamp(self, lesson: Lesson) -> str:
        """A digest of all that the lesson's record is made from."""
        code = [(cell.source, cell.released) for cell in lesson.code_cells]
        starters = [module.starter for module in self.modules.values()]
        return _digest([records.OBSERVER_VERSION, lesson.title, code, starters, self._files_digest])

    @cached_property
    def _files_digest(self) -> str:
        files = self.reference_files.items()
        return _digest(sorted((name, sha256(content).hexdigest()) for name, content in files))


def _digest(value: object) -> str:
    return sha256(msgspec.json.encode(value)).hexdigest()[:32]


def lesson_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.ipynb"))


def is_chapter(folder: Path) -> bool:
    """Whether a folder is tensorschool's. Any other assignment is released by nbgrader itself."""
    notebooks = map(reading.read, lesson_paths(folder))
    return (folder / SETTINGS).exists() or any(map(has_exercises, notebooks))


def read_chapter(folder: Path, markers: Markers = Markers()) -> Chapter:  # noqa: B008
    ordinary, paths = not is_chapter(folder), lesson_paths(folder)
    if not paths:
        raise Refusal(f"There is no notebook in {folder}.")
    lessons = tuple(read_lesson(path, markers, ordinary) for path in paths)
    modules = _modules(folder, lessons, markers)
    others = sorted(_files_under(folder, folder) - {path.name for path in paths} - {*modules})
    with located(str(folder / SETTINGS)):
        settings = _settings(folder / SETTINGS)
        hidden = _matching(folder, settings.hidden_files, others) | ({SETTINGS} & {*others})
        # nbgrader releases every file of an ordinary assignment.
        listed = {*others} if ordinary else _matching(folder, settings.files, others) - hidden
    if sum((folder / name).stat().st_size for name in listed | hidden) > MOST_MEGABYTES * 2**20:
        raise Refusal(f"The files of {folder} are larger than the limit of {MOST_MEGABYTES} MB.")
    files, hidden_files = (
        {n: (folder / n).read_bytes() for n in sorted(s)} for s in (listed, hidden)
    )
    withheld = tuple(name for name in others if name not in listed and name != SETTINGS)
    return Chapter(
        folder, ordinary, markers, settings, lessons, modules, files, hidden_files, withheld
    )


def _settings(path: Path) -> Settings:
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return msgspec.convert(tomllib.loads(text), Settings)
    except UnicodeDecodeError:
        raise Refusal("save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        keys = ", ".join(Settings.__struct_fields__)
        raise Refusal(f'{error}. Its keys are {keys}, as in files = ["data.csv"].') from None


def _files_under(path: Path, folder: Path) -> set[str]:
    """The file at a path, or all files under it, relative to `folder` and without hidden ones."""
    # Unlike pathlib's, this follows links to folders.
    inside = glob("**", root_dir=path, recursive=True) if path.is_dir() else [""]  # noqa: PTH207
    found = ((path / name).relative_to(folder) for name in inside if (path / name).is_file())
    hidden = (".", "__pycache__")
    return {p.as_posix() for p in found if not any(part.startswith(hidden) for part in p.parts)}


def _matching(folder: Path, patterns: tuple[str, ...], candidates: list[str]) -> set[str]:
    found = set()
    for typed in patterns:
        pattern = PurePath(typed.replace("\\", "/"))
        if pattern.is_absolute() or ".." in pattern.parts or not pattern.parts:
            raise Refusal(f"`{typed}` must name files inside the chapter's folder.")
        try:
            matches = {
                name for path in folder.glob(str(pattern)) for name in _files_under(path, folder)
            }
        except ValueError as error:
            raise Refusal(f"`{typed}`: {error}.") from None
        if not matches:
            raise Refusal(f"`{typed}` matches no file. Correct it, or remove it.")
        found |= matches
    return found.intersection(candidates)


def _modules(folder: Path, lessons: tuple[Lesson, ...], markers: Markers) -> dict[str, Module]:
    modules = {}
    for lesson in lessons:
        for index, cell in enumerate(lesson.cells):
            if cell.role == "check" and (name := lesson.exercises[cell.name].module):
                with located(str(folder / lesson.file), index):
                    modules[f"{name}.py"] = _module(folder, name, markers)
    return modules


def _module(folder: Path, name: str, markers: Markers) -> Module:
    path = folder / f"{name}.py"
    if not name.isidentifier() or not path.is_file():
        raise Refusal(f"there is no {path.name} beside the lesson. Name its module without .py.")
    text = path.read_text("utf-8-sig", errors="replace")
    with located(path.name):
        if SOLUTION not in markers.kinds_in(text):
            raise Refusal("put each answer between `### BEGIN SOLUTION` and `### END SOLUTION`.")
        return Module(markers.released(text, markers.code_stub, False), markers.solved(text))
