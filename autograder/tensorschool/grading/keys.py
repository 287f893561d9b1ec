"""What a class is graded against. It is worked out once, in a process of its own."""

import hmac

from tensorschool.checking.model import Round
from tensorschool.checking.records import Record
from tensorschool.checking.values import Data
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.labels import CHECK_PREFIX
from tensorschool.notebook.lesson import Lesson


class LessonKey(Data, frozen=True):
    record: Record
    hidden: dict[str, Round]  # the fresh cases, and what the references give on them


def work_out(chapter: Chapter, lesson: Lesson, record: Record | None, secret: bytes) -> LessonKey:
    """Runs the references on fresh cases, and on the visible ones unless `record` has those."""
    from tensorschool.authoring import references  # loads torch

    with references.loaded(chapter, lesson) as exercises:
        record = record or references.make_record(chapter, lesson, exercises)
        hidden = {}
        for name, exercise in exercises.items():
            with references.blamed_on(chapter, lesson, CHECK_PREFIX + name):
                if not exercise.task.prediction:
                    seed = int.from_bytes(hmac.digest(secret, name.encode(), "sha256"))
                    hidden[name] = exercise.round(seed)
    return LessonKey(record, hidden)
