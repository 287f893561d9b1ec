"""An answer in a module is checked as it was last saved."""

import os
import sys

import pytest
import torch
from msgspec.structs import replace

from declaring import declare, said
from tensorschool import case
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.observing.observe import observe_in
from tensorschool.display.verdicts import picture
from tensorschool.errors import Refusal

RIGHT = "def double(x):\n    return x * 2\n"
STARTER = """import torch

def factor():
    return 3

def double(x):
    return torch.mul(x, factor())
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Saves the student's files, all with one modification time, and gives the verdict."""
    chapter, student = tmp_path / "chapter", tmp_path / "student"
    chapter.mkdir()
    student.mkdir()
    monkeypatch.chdir(chapter)
    (chapter / "knn.py").write_text(RIGHT)
    exercise = declare({}, "double", module="knn", example=case(x=torch.tensor([1.0, 2.0])))
    exercise.task = replace(exercise.task, starter=STARTER)
    record = exercise.check()

    def verdict(**files):
        for name, source in files.items():
            path = student / f"{name.replace('__', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(source)
            os.utime(path, (0, 0))
        return judge(record, observe_in({}, record.task, record.visible.cases, student))

    return verdict


def test_each_save_is_seen(check):
    assert check(knn=RIGHT).status == "passed"
    verdict = check(knn=RIGHT.replace("2", "3"))
    assert verdict.status == "failed" and "`knn.py`" in said(verdict)


@pytest.mark.parametrize("helper", ["helpers", "lib__helpers"])
@pytest.mark.parametrize(
    "source",
    [
        "from {} import K\ndef double(x):\n    return x * K\n",
        "def double(x):\n    from {} import K\n    return x * K\n",
    ],
)
def test_local_imports_are_fresh(check, helper, source):
    source = source.format(helper.replace("__", "."))
    assert check(knn=source, **{helper: "K = 3"}).status == "failed"
    assert check(**{helper: "K = 2"}).status == "passed"


def test_the_import_system_is_left_alone(check, tmp_path, monkeypatch):
    check(knn="import helpers\n" + RIGHT, helpers="")
    assert not {"knn", "helpers"} & sys.modules.keys()
    assert not list(tmp_path.rglob("*.pyc"))
    monkeypatch.syspath_prepend(tmp_path / "student")
    imported, path, finders = __import__("helpers"), sys.path[:], sys.meta_path[:]
    assert check(helpers="import sys; sys.path.append('elsewhere')").status == "passed"
    assert (sys.modules.pop("helpers"), sys.path, sys.meta_path) == (imported, path, finders)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "`knn.py` is missing"),
        ("def double(x)\n", "knn.py, line 1:  def double(x)"),
        ("\n1 / 0\n" + RIGHT, "knn.py, line 2:  1 / 0"),
        ("import sys\nsys.exit(3)\n", "SystemExit"),
        ("import no_such_package\n", "no_such_package"),
        ("def doubel(x): ...\n", "`knn.py` does not define `double`"),
        ("def double(x):\n    raise NotImplementedError()\n", "save the file"),
    ],
)
def test_the_verdict_names_the_cause(check, source, words):
    verdict = check(**({"knn": source} if source else {}))
    assert verdict.status != "passed" and words in picture(verdict).text


def test_a_traceback_shows_the_current_line(check):
    for name in ("aaa", "bbb"):
        assert check(knn=f"def double(x):\n    return {name}\n").line.text == f"return {name}"


def test_a_script_part_is_not_run(check):
    assert check(knn=RIGHT + "if __name__ == '__main__':\n    1 / 0\n").status == "passed"


def test_a_changed_helper_is_an_attempt(check):
    assert check(knn=STARTER).status == "unattempted"
    assert check(knn=STARTER.replace("3", "4")).status == "failed"


@pytest.mark.parametrize(
    ("source", "words"),
    [(None, "knn.py is missing"), ("x = (", "line 1 of knn.py"), ("", "does not define it")],
)
def test_a_bad_reference_module_is_refused(tmp_path, monkeypatch, source, words):
    monkeypatch.chdir(tmp_path)
    if source is not None:
        (tmp_path / "knn.py").write_text(source)
    with pytest.raises(Refusal, match=words):
        declare({}, "double", module="knn")
