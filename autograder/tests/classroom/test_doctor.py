"""`tensorschool doctor`, on a sound course and on one with every fault."""

from pathlib import Path

import pytest

import fake_cuda
from tensorschool.classroom import doctor
from tensorschool.classroom.course_doctor import examine_course
from tensorschool.sandbox import gpus, isolation
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits
from tiny_course import CHAPTER, configure, run


@pytest.fixture(scope="module")
def launcher():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(fake_cuda.__file__).parent), prepend=":")
        patch.setattr(gpus, "installed", lambda: 0)
        yield Launcher(("fake_cuda",))


def contents(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


def problems(course, launcher):
    before, findings = contents(course), list(examine_course(course, launcher))
    assert contents(course) == before
    return {finding.subject: finding.text for finding in findings if finding.is_problem}


def test_the_command_fails_only_for_a_problem(course, launcher):
    assert problems(course, launcher) == {}
    (course / "exchange").rmdir()
    lines = run(course, "tensorschool", "doctor", code=1).splitlines()
    assert [line.split(":")[0] for line in lines if "PROBLEM" in line] == ["PROBLEM exchange"]
    assert f"ok      {CHAPTER}: release/ is up to date." in lines


def test_each_fault_of_a_course_gets_its_cure(course, launcher):
    (course / "nbgrader_config.json").write_text("{}")
    (course / ".tensorschool" / "secret").write_text("")
    (graded := course / "autograded" / "ada" / CHAPTER).mkdir(parents=True)
    (graded / "results.json").touch()
    (course / "gradebook.db").write_text("not a database " * 100)
    (course / "source" / CHAPTER / "chapter.toml").write_text('packages = ["no_such", "numpy"]')
    (course / "release" / CHAPTER / "second.ipynb").unlink()
    cures = {
        "hooks": "tensorschool init",
        "secret": "backup",
        "gradebook": "not a database. Restore",
        CHAPTER: f"generate_assignment {CHAPTER}",
        "packages": "cannot import no_such. Install",
    }
    found = problems(course, launcher)
    assert {subject: cures.get(subject, "?") in text for subject, text in found.items()} == (
        dict.fromkeys(cures, True)
    )
    (course / "gradebook.db").unlink()
    assert "gradebook" in problems(course, launcher)
    configure(course, secconds=3)
    assert "secconds" in problems(course, launcher)["config"]
    (course / ".tensorschool" / "format").unlink()
    assert "earlier version" in problems(course, launcher)["config"]


def test_each_gpu_is_tried(launcher, monkeypatch):
    monkeypatch.setattr(gpus, "installed", lambda: 2)
    monkeypatch.setattr(gpus, "Launcher", lambda preload: launcher)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,GPU-old")
    *_, good, old = doctor.examine_machine(Limits(), launcher, None)
    assert not good.is_problem and "room for 5 workers" in good.text
    assert old.is_problem and fake_cuda.NO_KERNEL in old.text and "install a build" in old.text


@pytest.mark.skipif(bool(isolation.obstacle()), reason="needs isolation")
def test_isolation_is_tried_and_not_assumed(launcher, monkeypatch):
    confined = doctor.sandbox_for
    monkeypatch.setattr(
        doctor, "sandbox_for", lambda *_: confined(Limits(isolation=False), launcher)
    )
    _, found, _ = doctor.examine_machine(Limits(), launcher, None)
    assert found.is_problem and found.text.count(" and ") == 3
