"""Grading on GPUs, with a stand-in for CUDA that fails to order."""

from pathlib import Path

import pytest

import fake_cuda
from tensorschool.checking.model import Case, Task
from tensorschool.checking.values import Array
from tensorschool.grading import assignment
from tensorschool.notebook.planner import Observe, Planner, Run
from tensorschool.sandbox import gpus, isolation
from tensorschool.sandbox.launcher import GraderFault, Launcher
from tensorschool.sandbox.protocol import Gpu, Limits
from tensorschool.sandbox.supervisor import Sandbox, Workplace
from tiny_course import FULL, RIGHT, Work, grade, notes, result, scores

LIMITS = Limits(isolation=not isolation.obstacle())
CASES = ((Case({"x": Array("float32", (2,), bytes(8), on_device=True)}),),)
HOG = "import fake_cuda\nfake_cuda.child.runtime.free_mb = 100"


@pytest.fixture(scope="module", autouse=True)
def machine_with_gpus():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(fake_cuda.__file__).parent), prepend=":")
        patch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        patch.setattr(gpus, "installed", lambda: 3)
        yield


@pytest.fixture(scope="module")
def launcher(machine_with_gpus):
    return Launcher(("fake_cuda",))


@pytest.fixture
def sandbox(launcher):
    return Sandbox(launcher, LIMITS, Workplace({}), Gpu("MIG-small", 2048))


def run(sandbox, *cells):
    steps = [Run("import torch"), *map(Run, cells), *(Observe(Task(n), CASES) for n in "fg")]
    outcome = sandbox.run(Planner(steps), ["f", "g"], "quick")
    attempts = {name: one.attempts[0] for name, one in outcome.results.items()}
    assert {attempt.device for attempt in attempts.values()} == {"CUDA"}
    return outcome, {n: [seen.failure for seen in a.observations] for n, a in attempts.items()}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (None, ["0", "1", "2"]),
        ("", []),
        ("-1", []),
        ("2, 0,-1,1", ["2", "0"]),
        ("MIG-4f,GPU-9a", ["MIG-4f", "GPU-9a"]),
    ],
)
def test_only_the_visible_gpus_are_tried(monkeypatch, listed, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed or "")
    if listed is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert gpus.candidates() == expected


def test_without_a_gpu_the_decision_starts_no_process(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(gpus, "installed", lambda: 0)
    monkeypatch.setattr(gpus, "Launcher", None)
    found = gpus.survey(LIMITS)
    assert (found.workers(4), found.notes) == ({None: 4}, [])


def test_workers_go_to_the_gpus_that_work_and_have_room(monkeypatch, launcher):
    monkeypatch.setattr(gpus, "Launcher", lambda preload: launcher)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-busy,GPU-old,MIG-small,1")
    found = gpus.survey(LIMITS)
    small, large = Gpu("MIG-small", 2048), Gpu("1", 2048)
    assert (found.workers(3), found.workers(16)) == ({small: 1, large: 2}, {small: 1, large: 5})
    busy, old = found.notes
    assert "900 MB free" in busy and fake_cuda.NO_KERNEL in old
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-old")
    found = gpus.survey(LIMITS)
    assert found.workers(2) == {None: 2} and "simulated device" in found.notes[-1]


def test_a_child_is_told_its_gpu(sandbox):
    names = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "TORCH_DISABLE_NATIVE_JIT"]
    source = f"import os\nprint(*map(os.getenv, {[*names, 'PYTORCH_NVML_BASED_CUDA_CHECK']}))"
    assert gpus.printed_by(sandbox, source) == "MIG-small PCI_BUS_ID 1 None"


def test_a_ruined_gpu_costs_only_the_statement_or_answer_that_ruined_it(sandbox):
    scratch = "one = torch.ones(2, device='cuda')\none[torch.tensor([5])]\ntwo = 2"
    answers = "f = lambda x: x[torch.tensor([5])] if x.is_cuda else x\ng = lambda x: x * two"
    outcome, failures = run(sandbox, scratch, answers)
    assert ["error on the GPU" in failure.message for failure in outcome.failures[1]] == [True]
    assert failures["g"] == [None, None]
    assert failures["f"][0] is None and fake_cuda.ASSERT in failures["f"][1].message


def test_only_exceeding_ones_own_share_is_a_students_failure(sandbox):
    answers = "f = lambda x: x.is_cuda and torch.empty({}, device='cuda')\ng = lambda x: x"
    _, failures = run(sandbox, answers.format(3000 * 2**18))
    assert failures["f"][1].kind == "OutOfMemoryError" and failures["g"] == [None, None]
    for cell in (answers.format(200 * 2**18), "torch.empty(200 * 2**18, device='cuda')"):
        with pytest.raises(GraderFault, match="Other processes have filled"):
            run(sandbox, HOG, cell)


def test_a_class_is_graded_on_several_gpus(course, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-old,0,1")
    monkeypatch.setattr(assignment, "worth_preloading", lambda chapter, students: ("fake_cuda",))
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    telling = "def flip(x):\n    raise ValueError(torch.cuda.get_device_name())"
    for student in ("ada", "bo"):
        work = Work(course, student, RIGHT | {"flip": telling})
        work.insert("torch.ones(2, device='cuda')[torch.tensor([5])]")
        work.save()
    summary = grade(course)
    assert fake_cuda.NO_KERNEL in summary.notes[0] and "error on the GPU" in notes(course, "ada")
    assert scores(course) == {"ada": FULL - 1, "bo": FULL - 1}
    marks = [result(course, student).marks for student in ("ada", "bo")]
    assert all("on CUDA" in one["double"].message for one in marks)
    assert [one["flip"].message[-10:] for one in marks] == ["Stand-in 0", "Stand-in 1"]
