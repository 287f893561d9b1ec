"""Whatever an answer does, it costs at most its own exercise, and reaches nothing outside."""

from functools import partial

import psutil
import pytest

from other_kernels import with_landlock
from reaching import ALLOWED, LARGE_LIBRARIES, MOVE, assert_nothing_is_reached
from tensorschool.errors import Refusal
from tensorschool.sandbox import isolation
from tiny_course import CHAPTER, FULL, Work, configure, grade, notes, result, scores

RUNAWAYS = {
    "syntax": ("return (", "SyntaxError"),
    "exit": ("import os; os._exit(0)", "crashed"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "crashed"),
    "loop": ("while True: pass", "limit of 1 s"),
    "sleep": ("import time; time.sleep(1000)", "limit of 1 s"),
    "flood": ("while True: print('x' * 10_000)", "limit of 1 s"),
    "recursion": ("return flip(x)", "RecursionError"),
    "memory": ("return [torch.ones(2**22) for _ in range(200)]", "100 MB of memory"),
    "files": ("while True: open(str(torch.rand(1).item()), 'wb').write(bytes(2**20))", "20 MB"),
    "unlinked": ("return [kept.append(unlinked_file()) for _ in range(200)]", "20 MB"),
    "huge": ("return torch.zeros(1).expand(10**6, 10**6)", "very large"),
    "babble": ("import os; [os.write(n, bytes(9)) for n in range(3, 9) if is_pipe(n)]", "crashed"),
}
HELPERS = """
try:
    import os, tempfile, time
except ImportError:
    pass
def is_pipe(n):
    try:
        return os.fstat(n).st_mode >> 12 in (1, 12)  # or a socket
    except OSError:
        return False
kept = []
def unlinked_file():
    file = tempfile.TemporaryFile()
    file.write(bytes(2**23)), time.sleep(0.02)
    return file
"""

needs_isolation = pytest.mark.skipif(bool(isolation.obstacle()), reason="no isolation here")


def test_a_runaway_costs_only_its_own_exercise(course):
    configure(course, seconds=1, memory_mb=100, scratch_mb=20)
    for student, (body, _) in RUNAWAYS.items():
        work = Work(course, student)
        work.insert(HELPERS)
        work["scale"]["source"] = "scale = lambda x: x * FACTOR * bool(os.sep)"
        work["flip"]["source"] = f"def flip(x):\n    {body}"
        work.save()
    for student, body in (
        ("own-loop", "while True: pass"),
        ("own-crash", "__import__('os').abort()"),
    ):
        work = Work(course, student)
        work.insert("%%writefile mine.py\ntwo = 2")
        work["double"]["source"] = "import mine\ndouble = lambda x: x * mine.two"
        for _ in range(5):
            work.insert(body)
        work["flip"]["source"] += f"\n{body}"
        work.save()
    grade(course)
    assert scores(course) == dict.fromkeys(RUNAWAYS, FULL - 1) | {
        "own-loop": FULL,
        "own-crash": FULL,
    }
    for student, (_, word) in RUNAWAYS.items():
        assert word in result(course, student).marks["flip"].message
    assert "limit: The cell that begins `while True" in notes(course, "own-loop")
    left = [child for child in psutil.Process().children(True) if child.status() != "zombie"]
    assert not [child for child in left if "tensorschool.sandbox.warm" in child.cmdline()]


def test_memory_that_a_cell_keeps_is_not_held_against_an_answer(course):
    configure(course, memory_mb=100)
    work = Work(course, "keeper")
    work.insert("kept = torch.ones(20 * 2**20)")
    work["flip"]["source"] = (
        "import time\ndef flip(x):\n    return (torch.ones(10 * 2**20), time.sleep(0.1), x.T)[2]"
    )
    work.save()
    grade(course)
    assert scores(course) == {"keeper": FULL}


def test_an_oversized_notebook_is_refused_and_the_rest_graded(course):
    configure(course, notebook_mb=1)
    work = Work(course, "big")
    work.insert("#" * 2**20)
    work.save()
    grade(course)
    assert scores(course) == {"big": 1}
    assert "limit of 1 MB" in notes(course, "big")


def probe(course, student, action):
    """The answer is right only if the action works."""
    work = Work(course, student)
    work["double"]["source"] = f"import os, socket\ndef double(x):\n    {action}\n    return x + x"
    work.save()


@needs_isolation
@pytest.mark.parametrize("abi", [1, 2, 6], ids=["Ubuntu 22.04", "Debian 12", "RHEL 9"])
def test_student_code_reaches_nothing_outside(course, tmp_path, abi):
    """ABI 6 handles the same rights on files as the newest."""
    if "Landlock" not in isolation.describe():
        pytest.skip("no Landlock here")
    on_kernel = partial(with_landlock, abi, tmp_path / "kernel")
    assert_nothing_is_reached(course, on_kernel, ALLOWED | (LARGE_LIBRARIES if abi == 1 else MOVE))


def test_without_isolation_grading_refuses_unless_told(course, monkeypatch):
    configure(course, isolation=True)
    probe(course, "reader", f"open('{course}/source/{CHAPTER}/first.ipynb').read()")
    monkeypatch.setattr(isolation, "obstacle", lambda: "that needs Linux")
    with pytest.raises(Refusal, match="needs Linux.*--no-isolation"):
        grade(course)
    configure(course, isolation=False)
    assert "Isolation is switched off" in grade(course).notes[0]
    assert scores(course) == {"reader": FULL}
