"""What a class is graded against. It is worked out once, in a process of its own."""

import hmac
from pathlib import Path
from typing import Any

from tensorschool.checking import records
from tensorschool.checking.model import Round
from tensorschool.checking.records import Record
from tensorschool.checking.values import Data


class LessonKey(Data, frozen=True):
    record: Record
    hidden: dict[str, Round]
    edition: dict[str, Any]  # the notebook as released


def work_out(
    source: Path, edition: dict[str, Any], stored: Path | None, secret: bytes | None
) -> LessonKey:
    """Runs the references on fresh cases, and on the visible ones unless `stored` has those."""
    from tensorschool.authoring import solutions  # loads torch

    solution = solutions.load(source, {cell["id"]: cell["source"] for cell in edition["cells"]})
    hidden = {
        name: exercise.round(int.from_bytes(hmac.digest(secret, name.encode(), "sha256")))
        for name, exercise in solution.exercises.items()
        if secret and not exercise.task.prediction
    }
    return LessonKey(records.read(stored) if stored else solution.record(), hidden, edition)
