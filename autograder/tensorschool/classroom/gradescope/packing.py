"""Writes the zip from which Gradescope builds its autograder."""

import re
import stat
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tensorschool.authoring.edition import student_edition
from tensorschool.classroom.gradescope import autograder, results
from tensorschool.classroom.handouts import released_chapter
from tensorschool.errors import Refusal
from tensorschool.files import shipped_edition
from tensorschool.gradebook.course import Course
from tensorschool.grading import assignment
from tensorschool.grading.grade import require_gradable
from tensorschool.grading.release import own_work
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.code import analyse

_PACKAGE = Path(__file__).parents[2]
_SCRIPTS = Path(__file__).with_name("scripts")


def write_autograder(course: Course, name: str, output: Path) -> None:
    """The references run here, so the zip holds their results and not the course's secret."""
    chapter = released_chapter(course, name)
    require_gradable(chapter)
    requirements = "".join(f"{line}\n" for line in _requirements(chapter))
    editions = {lesson.name: student_edition(chapter, lesson) for lesson in chapter.lessons}
    limits = replace(assignment.limits_for(chapter, course.settings), isolation=True)
    grader = assignment.grader_digest(course, chapter, limits)
    keys = assignment.lesson_keys(course, chapter, grader)
    preload = assignment.worth_preloading(chapter, 1)
    files = {
        autograder.ASSIGNMENT: assignment.packed(course, chapter, editions, keys, limits, preload),
        "not_graded.json": msgspec.json.encode(results.not_graded()),
        "python_version": "{}.{}\n".format(*sys.version_info).encode(),
        "requirements.txt": requirements.encode(),
    }
    for file, content in own_work(chapter, editions, solved=True).files.items():
        files[f"{autograder.REFERENCE}/{file}"] = content
    files |= {f"tensorschool/{file}": path.read_bytes() for file, path in _files_in(_PACKAGE)}
    # A checkout on Windows may have other line ends, with which a script does not start.
    scripts = {file: path.read_text("utf-8").encode() for file, path in _files_in(_SCRIPTS)}
    with zipfile.ZipFile(output, "w") as archive:
        for file, content in (scripts | files).items():
            entry = zipfile.ZipInfo(file)
            entry.create_system = 3  # Unix, so that the mode counts
            entry.external_attr = (stat.S_IFREG | (0o755 if file in scripts else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    lessons = shipped_edition()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts and lessons not in path.parents:
            yield path.relative_to(folder).as_posix(), path


def _requirements(chapter: Chapter) -> list[str]:
    """What tensorschool and the chapter need, in the versions that are installed here."""
    providers = metadata.packages_distributions()
    for package in {*chapter.settings.packages} - providers.keys() - sys.stdlib_module_names:
        raise Refusal(f"chapter.toml promises `{package}`. Install it here, and try again.")
    sources = [cell.source for lesson in chapter.lessons for cell in lesson.code_cells]
    own = {name: text for name, text in chapter.reference_files.items() if name.endswith(".py")}
    sources += [text.decode(errors="replace") for text in own.values()]
    imported = {package for source in sources for package in analyse(source).packages}
    imported -= {"tensorschool", *(Path(name).parts[0].removesuffix(".py") for name in own)}
    packages = imported.union(chapter.settings.packages)
    needed = [*_dependencies(), *(one for name in packages for one in providers.get(name, ()))]
    return sorted({_pinned(requirement) for requirement in needed})


def _dependencies() -> list[str]:
    """From pyproject.toml in a checkout, whose installed metadata may be older."""
    if (project := _PACKAGE.parents[1] / "pyproject.toml").exists():
        declared = tomllib.loads(project.read_text("utf-8")).get("project", {})
        if declared.get("name") == "tensorschool":
            return list(declared["dependencies"])
    return [line for line in metadata.requires("tensorschool") or () if "extra ==" not in line]


def _pinned(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    try:
        return f"{name}=={metadata.version(name).partition('+')[0]}"
    except metadata.PackageNotFoundError:  # it is only for Linux
        return requirement
