"""Looks into a gradebook without nbgrader's `Gradebook`, which would create or change it."""

from pathlib import Path

from nbgrader import api
from sqlalchemy import URL, create_engine, select
from sqlalchemy.exc import SQLAlchemyError

from tensorschool.errors import Refusal
from tensorschool.gradebook.course import Course


def registered_assignments(course: Course) -> set[str]:
    url = course.database
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "").resolve().as_uri()
        url = URL.create("sqlite", database=file, query={"mode": "ro", "uri": "true"})
    try:
        engine = create_engine(url)
        with engine.connect() as connection:
            names = set(connection.scalars(select(api.Assignment.name)))
        engine.dispose()
    except (SQLAlchemyError, ImportError) as error:
        raise Refusal(f"The gradebook cannot be read: {getattr(error, 'orig', error)}.") from None
    return names
