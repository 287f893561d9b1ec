"""`tensorschool init`: makes an nbgrader course, or adds the chapters to one."""

import json
import re
from pathlib import Path

from tensorschool.errors import Refusal
from tensorschool.files import copy_missing
from tensorschool.gradebook.config import (
    CONFIG,
    DATABASE_SETTING,
    HOOKS,
    load_config,
    markers_in,
    time_zone,
)
from tensorschool.gradebook.course import Course
from tensorschool.grading.release import release
from tensorschool.notebook import reading
from tensorschool.notebook.chapter import Chapter, is_chapter
from tensorschool.notebook.markers import HIDDEN, Markers

# In a file of their own, so that an existing config is left alone, and a broken one cannot take
# them with it. Names, unlike imports, make nbgrader fail loudly if the package is missing.
HOOK_SETTINGS = {
    "GenerateAssignment": {"exporter_class": "tensorschool.grading.hooks.Notebooks"},
    "Autograde": {"exporter_class": "tensorschool.grading.hooks.Notebooks"},
    "GenerateFeedback": {"exporter_class": "tensorschool.grading.hooks.Pages"},
}

_CONFIG = """\
c = get_config()  # noqa: F821

{database}c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.course_id = {course_id!r}
c.Exchange.root = {exchange}
c.ExchangeFactory.collect = "tensorschool.classroom.exchange.Collect"

# Deadlines are given, and Formgrader shows times, in this zone.
c.NbGraderAPI.timezone = {timezone!r}
# The share of a score that each day of lateness costs. A day that has begun counts.
c.Tensorschool.late_percent_per_day = 0

# Limits on student code.
c.Tensorschool.seconds = 10
c.Tensorschool.memory_mb = 2048
c.Tensorschool.scratch_mb = 200
c.Tensorschool.notebook_mb = 50
"""


def init(
    root: Path, solutions: Path, timezone: str = "UTC", exchange: Path | None = None
) -> list[Chapter]:
    """Returns the chapters that were added. `solutions` holds chapters, or is one."""
    chapters = _chapters_in(solutions, markers_in(load_config(root)))
    time_zone(timezone)
    for path in filter(None, [root, exchange]):
        if re.search(r"\[.+\]", str(path.resolve())):
            raise Refusal(
                f"{path.resolve()} has square brackets in it, which nbgrader reads as a pattern: "
                "Formgrader would list nothing. Choose a path without them."
            )
    if not root.exists():
        root.mkdir(mode=0o700, parents=True)
    if not (root / CONFIG).exists():
        course_id = re.sub(r"[^\w.-]", "-", root.resolve().name)
        local = 'str(Path(__file__).resolve().parent / "exchange")'
        where = repr(str(exchange.resolve())) if exchange else local
        text = _CONFIG.format(
            course_id=course_id, exchange=where, timezone=timezone, database=DATABASE_SETTING
        )
        (root / CONFIG).write_text(text, encoding="utf-8")
        (exchange or root / "exchange").mkdir(parents=True, exist_ok=True)
    hooks = json.loads((root / HOOKS).read_bytes()) if (root / HOOKS).exists() else {}
    hooks |= {name: values | hooks.get(name, {}) for name, values in HOOK_SETTINGS.items()}
    (root / HOOKS).write_text(json.dumps(hooks, indent=2) + "\n")
    course, added = Course.open(root), []
    for folder in chapters:
        source = course.folder("source", folder.name)
        if not source.exists():
            copy_missing(folder, source)
        if is_chapter(source) and not course.folder("release", folder.name).exists():
            release(course, chapter := course.chapter(folder.name))
            added.append(chapter)
    return added


def _chapters_in(solutions: Path, markers: Markers) -> list[Path]:
    """The folders of solutions at or under a path. A folder inside a chapter is not another."""
    if not solutions.is_dir():
        raise Refusal(f"{solutions} is not a folder. Name the solutions with --from.")
    solved = {
        path.parent
        for path in reading.find(solutions.resolve())
        if any(
            HIDDEN in markers.kinds_in(cell.source) for cell in reading.cells_of(reading.read(path))
        )
    }
    if not solved:
        raise Refusal(f"{solutions} holds no solution notebooks. The student edition will not do.")
    return sorted(folder for folder in solved if solved.isdisjoint(folder.parents))
