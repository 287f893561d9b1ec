"""The part of `tensorschool doctor` that examines a course. It changes nothing there."""

import os
from collections.abc import Iterator
from pathlib import Path

from nbgrader.exchange.default import Exchange

from tensorschool.classroom.doctor import Finding, examine_machine, problem, sandbox_for
from tensorschool.classroom.setup import HOOK_SETTINGS
from tensorschool.errors import Refusal
from tensorschool.gradebook import migration
from tensorschool.gradebook.config import CONFIG, HOOKS
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.inspection import registered_assignments
from tensorschool.grading.release import is_released
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.code import analyse
from tensorschool.sandbox import gpus
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits
from tensorschool.sandbox.supervisor import Sandbox

_MISSING = "from importlib.util import find_spec\nprint(*(n for n in {} if not find_spec(n)))"


def examine_course(root: Path, launcher: Launcher) -> Iterator[Finding]:
    """Examines the machine too, under the course's own limits."""
    try:
        course = _opened(root)
        limits, zone = course.settings, course.timezone
    except Refusal as refusal:
        yield from examine_machine(Limits(), launcher, root)
        yield problem("config", refusal)
        return
    yield from examine_machine(limits, launcher, course.root)
    yield Finding("config", f"{CONFIG} loads. Deadlines are in {zone.key}.")
    yield from (_hooks(course), _secret(course), _gradebook(course), _exchange(course))
    chapters = []
    for name in course.assignments():
        try:
            chapters.append(course.chapter(name))
            yield _release(course, chapters[-1])
        except Refusal as refusal:
            yield problem(name, refusal)
    yield _packages(chapters, sandbox_for(limits, launcher))


def _opened(root: Path) -> Course:
    if (root / HOOKS).exists() and not migration.marker_in(root).exists():
        raise Refusal(  # opening it would convert it
            "The folder .tensorschool is lost, or this course is from an earlier version. Restore "
            "the folder from a backup, or run `tensorschool report`, which converts the course."
        )
    return Course.open(root)


def _hooks(course: Course) -> Finding:
    missing = [
        f"{step}.{key}"
        for step, settings in HOOK_SETTINGS.items()
        for key, value in settings.items()
        if course.config[step].get(key) != value
    ]
    if missing:
        cause = f"nbgrader would not call tensorschool for {', '.join(missing)}."
        return problem("hooks", cause, f"Delete {HOOKS}, and run `tensorschool init .` again.")
    return Finding("hooks", "nbgrader's commands and buttons call tensorschool.")


def _secret(course: Course) -> Finding:
    try:
        made = course.stored_secret()
    except Refusal as refusal:
        return problem("secret", refusal)
    return Finding("secret", "It is stored." if made else "The first grading will make it.")


def _gradebook(course: Course) -> Finding:
    released = [name for name in course.assignments() if course.folder("release", name).exists()]
    try:
        registered = registered_assignments(course) if released else set()
    except Refusal as refusal:
        return problem("gradebook", refusal, "Restore it from a backup, or check its permissions.")
    if unknown := [name for name in released if name not in registered]:
        return problem("gradebook", f"It lacks {', '.join(unknown)}.", _generate(unknown[0]))
    return Finding("gradebook", "It knows every released assignment.")


def _exchange(course: Course) -> Finding:
    root = Path(course.config.Exchange.get("root") or Exchange.root.default())
    if root.is_dir() and os.access(root, os.R_OK | os.W_OK | os.X_OK):
        return Finding("exchange", f"You can write to {root}.")
    if "root" not in course.config.Exchange:
        return Finding("exchange", "None is set up. With an LMS you need none.")
    cure = f"Make it and give yourself access, or correct c.Exchange.root in {CONFIG}."
    return problem("exchange", f"{root} is not a folder that you can write to.", cure)


def _release(course: Course, chapter: Chapter) -> Finding:
    if not course.folder("release", chapter.name).exists():
        return Finding(chapter.name, "It is not in release/ yet.")
    if chapter.ordinary:
        return Finding(chapter.name, "It is an ordinary assignment, which nbgrader releases.")
    if is_released(course, chapter):
        return Finding(chapter.name, "release/ is up to date.")
    return problem(chapter.name, "release/ does not match source/.", _generate(chapter.name))


def _generate(name: str) -> str:
    return f"Run `nbgrader generate_assignment {name} --force`."


def _packages(chapters: list[Chapter], sandbox: Sandbox) -> Finding:
    """Looks for each package where student code will: inside the sandbox."""
    promised: set[str] = set()
    for chapter in chapters:
        cells = (cell for lesson in chapter.lessons for cell in lesson.code_cells)
        imported = {package for cell in cells for package in analyse(cell.released).packages}
        local = {Path(name).parts[0].removesuffix(".py") for name in chapter.starter_files}
        promised |= {*chapter.settings.packages, *imported} - local - {""}
    try:
        missing = gpus.printed_by(sandbox, _MISSING.format(sorted(promised))).split()
    except Refusal as refusal:
        return problem("packages", "They could not be looked up.", str(refusal))
    if missing:
        cure = "Install that beside tensorschool, or remove it from the lesson or chapter.toml."
        return problem("packages", f"Student code cannot import {', '.join(missing)}.", cure)
    return Finding("packages", f"Student code finds all {len(promised)} that the chapters name.")
