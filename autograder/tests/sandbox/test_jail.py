"""Isolation as root in a container without Landlock."""

import os
import subprocess
import sys

import pytest

from other_kernels import CHROOT, DOCKER, KILL, without_landlock
from reaching import ALLOWED, LARGE_LIBRARIES, MOVE, assert_nothing_is_reached
from tiny_course import Work, configure, result

pytestmark = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs root")
REQUIRE = "from tensorschool.sandbox import isolation; isolation.require()"
UNLINKED = """
import tempfile, time
def flip(x, kept=[]):
    for _ in range(10):
        kept.append(tempfile.TemporaryFile())
        kept[-1].write(bytes(2**23)), time.sleep(0.1)
    return x.T
"""


def test_student_code_reaches_nothing_outside(course):
    configure(course, scratch_mb=20)
    work = Work(course, "unlinked")
    work["flip"]["source"] = UNLINKED
    work.save()
    allowed = (
        ALLOWED | MOVE | LARGE_LIBRARIES | {"another user": "assert os.getuid() and os.getgid()"}
    )
    refusals = ("PermissionError", "FileNotFoundError")  # most paths do not exist in the jail
    assert_nothing_is_reached(course, without_landlock, allowed, refusals)
    assert "20 MB" in result(course, "unlinked").marks["flip"].message


@pytest.mark.parametrize("missing", [CHROOT, KILL])
def test_a_container_that_cannot_hold_a_jail_is_refused(missing):
    command = without_landlock([sys.executable, "-c", REQUIRE], DOCKER - {missing})
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "neither does a chroot jail" in said and "default capabilities" in said


def test_an_ordinary_user_without_landlock_is_refused():
    command = without_landlock(
        [sys.executable, "-c", f"import os; os.geteuid = lambda: 1; {REQUIRE}"]
    )
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "Landlock does not work" in said and "as root in a container" in said
