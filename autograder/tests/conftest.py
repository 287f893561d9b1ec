import shutil

import pytest
from hypothesis import settings

from tensorschool.sandbox import isolation

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    """Makes copies of one freshly initialised course."""
    # Imported here, because `make test-cuda` runs without nbgrader.
    from tensorschool.classroom.setup import init
    from tiny_course import configure, write_solutions

    place = tmp_path_factory.mktemp("template")
    write_solutions(place / "solutions")
    init(place / "course", place / "solutions", "Europe/Berlin")
    if isolation.obstacle():
        configure(place / "course", isolation=False)
    return lambda: shutil.copytree(place / "course", tmp_path_factory.mktemp("copy") / "course")


@pytest.fixture
def course(new_course):
    return new_course()
