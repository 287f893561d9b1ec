"""No fault of the machine becomes a zero, and no text that may be an answer gets 0 unread."""

import errno
import threading
import time

import psutil
import pytest
from nbgrader.api import Gradebook

from tensorschool.checking.model import Task
from tensorschool.notebook.planner import Observe, Planner, Run
from tensorschool.sandbox import isolation, supervisor
from tensorschool.sandbox.launcher import GraderFault, Launcher
from tensorschool.sandbox.protocol import Limits
from tiny_course import CHAPTER, Work, code, grade


@pytest.fixture(scope="module")
def launcher():
    return Launcher()


def run_cell(launcher, source):
    limits = Limits(seconds=60, isolation=not isolation.obstacle())
    sandbox = supervisor.Sandbox(launcher, limits, supervisor.Workplace({"mine.py": b"f = 1"}))
    return sandbox.run(
        Planner([Run(source), Observe(Task("f", prediction=True), ((),))]), ["f"], "quick"
    )


def test_a_full_disk(launcher, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert run_cell(launcher, "from mine import f").results["f"].attempts[0].observations
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(supervisor.Path, "write_bytes", full)
        run_cell(launcher, "from mine import f")
    usage = supervisor.shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(supervisor.shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(GraderFault, match="is full"):
        run_cell(launcher, "f = 1")


def test_a_kill_by_the_machine(launcher):
    def kill_it():
        while not (marks := list(launcher.home.glob("*/pid-*"))):
            time.sleep(0.05)
        psutil.Process(int(marks[0].name[4:])).kill()

    threading.Thread(target=kill_it, daemon=True).start()
    with pytest.raises(GraderFault, match="killed"):
        run_cell(launcher, "import os, time\nopen(f'pid-{os.getpid()}', 'w')\ntime.sleep(50)")


def test_a_blank_written_answer_goes_to_a_person_if_there_is_other_text(course):
    text = {"cell_type": "markdown", "source": "It swaps.", "metadata": {}}
    sentence = "a view has the same memory as its base"
    habits = {
        "text-elsewhere": lambda work: work.cells.insert(2, text),
        "in-the-title": lambda work: work.cells[0].update(source="# First\nIt swaps."),
        "code-below": lambda work: work.cells.insert(
            work.place("written_1") + 1, code("print(f'{FACTOR}')")
        ),
        "comment-elsewhere": lambda work: work.insert(f"x = torch.ones(1)  # {sentence}"),
        "in-an-answer": lambda work: work["guess"].update(
            source="guess = (3, 2)  # 因为视图共享内存"
        ),
        "in-a-document": lambda work: (work.folder / "answers.pdf").write_bytes(b"%PDF"),
        "blank": lambda work: work.insert("print(torch.ones(2).sum())  # a test"),
    }
    for student, habit in habits.items():
        habit(work := Work(course, student))
        work.save()
    grade(course)
    with Gradebook(f"sqlite:///{course}/gradebook.db", course.name) as gradebook:
        grades = {s: gradebook.find_grade("written_1", "first", CHAPTER, s) for s in habits}
        found = {s: (one.auto_score, one.needs_manual_grade) for s, one in grades.items()}
    assert found == dict.fromkeys(habits, (None, True)) | {"blank": (0, False)}
