"""`make test-cuda`: the course on this machine's GPU. It needs neither Jupyter nor nbgrader.

With `CUDA_VISIBLE_DEVICES=` the same steps run on the simulated device, and the first one fails.
"""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from tensorschool.checking import devices, records
from tensorschool.checking.devices.backends import Cuda
from tensorschool.classroom import synthetic
from tensorschool.grading import keys, workers
from tensorschool.grading.submission import Assignment
from tensorschool.notebook import handed_in, reading
from tensorschool.notebook.chapter import read_chapter
from tensorschool.sandbox import gpus, isolation
from tensorschool.sandbox.protocol import Limits

pytestmark = pytest.mark.cuda

REPOSITORY = Path(__file__).parents[3]
SOLUTIONS, EDITION = REPOSITORY / "solutions", REPOSITORY / "notebooks"
LIMITS = Limits(isolation=not isolation.obstacle())
PRELOAD = ("torch._dynamo", "matplotlib.pyplot", "sklearn.datasets")
# Chances of a right and of a wrong answer.
STUDENTS = {"right": (1, 0), "wrong": (0, 1), "mixed": (0.5, 0.4)}
# On CUDA this ruins the context, which must cost no marks.
OUT_OF_RANGE = """\
import torch
from tensorschool import pick_device
torch.ones(2, device=pick_device())[torch.tensor([7], device="cuda")].tolist()"""
RUN_CELLS = """\
import json, sys
import matplotlib.pyplot as plt
from tensorschool.authoring.references import run_cell
namespace = {"__name__": "__main__", "display": print}
for number, source in enumerate(json.load(sys.stdin)):
    run_cell(source, f"<cell {number}>", namespace)
    plt.close("all")
"""


def name_of(path):
    return path.relative_to(SOLUTIONS).with_suffix("").as_posix()


LESSONS = sorted(SOLUTIONS.glob("*/*.ipynb"), reverse=True)  # the slowest first


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_a_gpu_works_under_isolation():
    assert isinstance(devices.for_checks(), Cuda), devices.for_checks().introduction()
    assert not isolation.obstacle()
    found = gpus.survey(LIMITS)
    assert found.working and not found.problems, found.notes


@pytest.mark.parametrize(
    "path", [p for p in LESSONS if "pick_device" in p.read_text()], ids=name_of
)
def test_the_lessons_code(path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    lesson = next(one for one in read_chapter(path.parent).lessons if one.file == path.name)
    cells = [cell.solved for cell in lesson.code_cells if cell.role != "check"]
    printed = python("-c", RUN_CELLS, input=json.dumps(cells), cwd=EDITION / path.parent.name)
    assert devices.for_lessons().introduction() in printed


@pytest.mark.parametrize("path", LESSONS, ids=name_of)
def test_the_audit(path):
    command = "from tensorschool.cli import main; main()"
    assert "exercises proved" in python("-c", command, "audit", str(path), "--seeds", "2")


@pytest.mark.parametrize("folder", sorted({p.parent for p in LESSONS})[::-1], ids=name_of)
def test_a_class_gets_the_same_marks(folder, tmp_path, monkeypatch):
    chapter, works = read_chapter(folder), {}
    for student, chances in STUDENTS.items():
        copy = shutil.copytree(EDITION / folder.name, tmp_path / student)
        synthetic.fill_in(copy, folder, Random(student), *chances)
        if student == "mixed":
            add_first_cell(copy / chapter.lessons[0].file, OUT_OF_RANGE)
        works[student] = handed_in.collect(copy, LIMITS.notebook_mb)
    packed, name = assignment_for(chapter), devices.for_checks().name
    on_gpu = marks(packed, works)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shares = [
        {key: mark.share for key, mark in found.items()} for found in (on_gpu, marks(packed, works))
    ]
    assert shares[0] == shares[1]
    right = [mark for (student, _), mark in on_gpu.items() if student == "right"]
    assert {mark.status for mark in right} == {"passed"}
    assert any(f"on {name}" in mark.message for mark in right)


def add_first_cell(path, source):
    notebook = json.loads(path.read_bytes())
    notebook["cells"].insert(0, {"cell_type": "code", "source": source, "metadata": {}})
    path.write_text(json.dumps(notebook))


def assignment_for(chapter):
    """What `grade` gives its workers, from the shipped edition in place of a course's release."""
    lessons, jobs = [], {}
    with workers.processes(1) as pool:
        for lesson in chapter.lessons:
            path = EDITION / chapter.name / lesson.file
            record = records.read(path.with_suffix(records.SUFFIX))
            jobs[lesson.name] = pool.submit(keys.work_out, chapter, lesson, record, b"secret")
            lessons.append(replace(lesson, notebook=reading.read(path)))
    assignment = Assignment(
        lessons=tuple(lessons),
        keys={name: job.result() for name, job in jobs.items()},
        files=chapter.files,
        starters={name: module.starter for name, module in chapter.modules.items()},
        references={name: chapter.reference_code(name) for name in chapter.exercises},
        released=frozenset(),
        limits=LIMITS,
        preload=PRELOAD,
    )
    return msgspec.msgpack.encode(assignment)


def marks(packed, works):
    with ExitStack() as cleanup:
        pool = workers.Local(cleanup, workers.count(0, len(works)), PRELOAD, LIMITS)
        assert not pool.notes
        pool.assign(packed)
        futures = {student: pool.grade(work) for student, work in works.items()}
        return {
            (student, name): mark
            for student, future in futures.items()
            for result in future.result().lessons.values()
            for name, mark in result.marks.items()
        }
