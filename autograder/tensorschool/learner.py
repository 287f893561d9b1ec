"""`check`, `hint` and `progress`, as a learner calls them in a notebook."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tensorschool.checking import records
from tensorschool.checking.judging.earlier_answers import with_earlier_faults
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Check, Status, Verdict
from tensorschool.checking.observing.observe import observe_in
from tensorschool.checking.observing.packages_used import packages_used
from tensorschool.checking.packages import package_warning
from tensorschool.display import verdicts
from tensorschool.display.picture import Picture
from tensorschool.errors import Refusal

# A solution notebook declares its exercises as it runs, and so needs no record.
declared: dict[str, Callable[[], Check]] = {}

_started_in = Path.cwd()
_statuses: dict[str, Status] = {}
_hints_given: Counter[str] = Counter()


class CheckFailed(Exception):
    """How a failure reaches nbgrader's own kernel, as in Validate."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def _fail(picture: Picture) -> None:
    if "NBGRADER_EXECUTION" in os.environ:
        raise CheckFailed(picture.text) from None
    picture.show()


@contextmanager
def _plain_refusals() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        _fail(verdicts.notice("Cannot check", str(refusal)))


def _folder() -> Path:
    """The lesson's folder, also after the notebook has changed its working directory."""
    return Path.cwd() if declared or any(Path().glob(f"*{records.SUFFIX}")) else _started_in


def _lessons() -> list[records.Record]:
    return records.in_folder(_folder())


def _verdict(found: Check, namespace: dict[str, Any]) -> Verdict:
    return judge(found, observe_in(namespace, found.task, found.visible.cases, _folder()))


def _package_warning(found: Check, namespace: dict[str, Any]) -> str:
    promised = (package for lesson in _lessons() for package in lesson.packages)
    return package_warning(packages_used(found.task, namespace, _folder()), promised, _folder())


def _find(name: object) -> Check:
    if not isinstance(name, str):
        raise Refusal('Give the name of the exercise in quotes, as in check("name").')
    # Under stock autograding a declaration would take the student's answer for the reference.
    if name in declared and os.environ.get("NBGRADER_EXECUTION") != "autograde":
        return declared[name]()
    checks = {key: check for lesson in _lessons() for key, check in lesson.checks.items()}
    if name not in checks:
        near = get_close_matches(name, checks, 1)
        stale = f"If the name is right, this lesson's {records.SUFFIX} file is missing or stale."
        advice = f"Did you mean `{near[0]}`?" if near else stale
        raise Refusal(f"No exercise here is called `{name}`. {advice}")
    return checks[name]


def check(name: str) -> None:
    """Tries your answer on several inputs and devices, and says what it finds."""
    namespace = sys._getframe(1).f_globals
    with _plain_refusals():
        found = _find(name)
        verdict = _verdict(found, namespace)
        if verdict.status != "passed":
            faulty = [
                n for n in found.task.uses if _verdict(_find(n), namespace).status != "passed"
            ]
            verdict = with_earlier_faults(verdict, faulty)
        elif name not in declared and (warning := _package_warning(found, namespace)):
            verdict = replace(verdict, details=(*verdict.details, warning))
        _statuses[name] = verdict.status
        picture = verdicts.picture(verdict, offer_hint=bool(found.hints))
        if verdict.status == "passed":
            picture.show()
        else:
            _fail(picture)


def hint(name: str) -> None:
    """Shows one more hint each time."""
    with _plain_refusals():
        hints = _find(name).hints
        _hints_given[name] += 1
        verdicts.hints(name, hints[: _hints_given[name]], len(hints)).show()


def progress() -> None:
    """Shows this lesson's exercises as you last checked them, and what comes next."""
    namespace = sys._getframe(1).f_globals
    with _plain_refusals():
        if declared:
            title, names, following = "This lesson", list(declared), ""
        else:
            lessons = _lessons()
            lesson = max(lessons, key=lambda one: len(one.checks.keys() & {*_statuses, *namespace}))
            later = lessons[lessons.index(lesson) + 1 :]
            title, names = lesson.title, list(lesson.checks)
            following = f"`{later[0].lesson}.ipynb`" if later else ""
        statuses: dict[str, Status] = {n: _statuses.get(n, "unattempted") for n in names}
        verdicts.progress(title, statuses, following).show()
