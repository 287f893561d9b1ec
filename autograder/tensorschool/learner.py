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

from tensorschool.checking import finding_records, records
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


def _verdict(found: Check, namespace: dict[str, Any]) -> Verdict:
    return judge(found, observe_in(namespace, found.task, found.visible.cases, _folder()))


def _remarks(name: str, verdict: Verdict, namespace: dict[str, Any]) -> Iterator[str]:
    """Warnings that the grader may see this answer differently."""
    record = _record(name)
    if verdict.status == "passed":
        used = packages_used(record.checks[name].task, namespace, _folder())
        yield package_warning(used, record.packages, _folder())
    if finding_records.is_shipped(record, _folder()) and _statuses.keys().isdisjoint(record.checks):
        yield finding_records.FROM_PACKAGE


def _record(name: str) -> records.Record:
    if record := finding_records.holder_of(name, _folder()):
        return record
    lessons = finding_records.for_notebook(_folder(), _statuses)
    if near := get_close_matches(name, [known for one in lessons for known in one.checks], 1):
        advice = f"Did you mean `{near[0]}`?"
    elif finding_records.beside(_folder()):
        advice = f"If the name is right, this lesson's {records.SUFFIX} file is missing or stale."
    else:
        advice = _no_record()
    raise Refusal(f"No exercise here is called `{name}`. {advice}")


def _no_record() -> str:
    return (
        f"There is no {records.SUFFIX} file in {_folder()}. A lesson that your course wrote needs "
        "the one that came with it, in the same folder."
    )


def _find(name: object) -> Check:
    if not isinstance(name, str):
        raise Refusal('Give the name of the exercise in quotes, as in check("name").')
    # Under stock autograding a declaration would take the student's answer for the reference.
    if name in declared and os.environ.get("NBGRADER_EXECUTION") != "autograde":
        return declared[name]()
    return _record(name).checks[name]


def check(name: str) -> None:
    """Tries your answer on several inputs and devices, and says what it finds."""
    namespace = sys._getframe(1).f_globals
    with _plain_refusals():
        found = _find(name)
        verdict = _verdict(found, namespace)
        if verdict.status != "passed":
            earlier = {used: _verdict(_find(used), namespace) for used in verdict.builds_on}
            faulty = [used for used, one in earlier.items() if one.status != "passed"]
            verdict = with_earlier_faults(verdict, faulty)
        if name not in declared:
            remarks = filter(None, _remarks(name, verdict, namespace))
            verdict = replace(verdict, details=(*verdict.details, *remarks))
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
        title, names, following = (
            ("This lesson", list(declared), "") if declared else _this_lesson(set(namespace))
        )
        statuses: dict[str, Status] = {n: _statuses.get(n, "unattempted") for n in names}
        verdicts.progress(title, statuses, following).show()


def _this_lesson(variables: set[str]) -> tuple[str, list[str], str]:
    """The title and the exercises of the lesson that this kernel runs, and the next one's file."""
    asked = {*_statuses, *_hints_given}
    # Any variable could have an exercise's name, so variables are the weaker evidence.
    clues = asked if asked or finding_records.beside(_folder()) else variables
    if not (lessons := finding_records.for_notebook(_folder(), clues)):
        raise Refusal(f"Run one of this lesson's checks first. {_no_record()}")
    lesson = max(lessons, key=lambda one: [len(one.checks.keys() & s) for s in (asked, variables)])
    later = lessons[lessons.index(lesson) + 1 :]
    return lesson.title, list(lesson.checks), f"`{later[0].lesson}.ipynb`" if later else ""
