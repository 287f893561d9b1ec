"""The Gradescope zip, and its `run_autograder` with this Python in place of `setup.sh`'s."""

import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest

import gradescope_class
from gradescope_class import MARKUP, NAME, assert_same_marks, results_in, submit
from tensorschool.classroom.gradescope.packing import _requirements
from tensorschool.errors import Refusal
from tensorschool.gradebook.course import Course
from tensorschool.notebook.chapter import read_chapter
from tensorschool.sandbox import isolation
from tiny_course import scores
from writing import IMPORTS, exercise, graded, write_chapter

pytestmark = pytest.mark.skipif(bool(isolation.obstacle()), reason="no isolation here")


def run_autograder(folder):
    done = subprocess.run(["./run_autograder"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0
    return results_in(folder), done.stdout + done.stderr


def test_the_zip_gives_the_marks_of_grade(tmp_path):
    root, archive = gradescope_class.course_and_zip(tmp_path)
    with zipfile.ZipFile(archive) as opened:
        for script in ("setup.sh", "run_autograder"):
            assert opened.getinfo(script).external_attr >> 16 & 0o111
            assert opened.read(script).startswith(b"#!/usr/bin/env bash\n")
        requirements = opened.read("requirements.txt").decode().split("\n")
        assert f"torch=={version('torch').partition('+')[0]}" in requirements
        assert not [line for line in requirements if line.startswith(("tensorschool", "pytest"))]
        secret = Course.open(root).secret
        assert not [name for name in opened.namelist() if secret in opened.read(name)]
    gradescope_class.unpack(archive, autograder := tmp_path / "autograder")
    (autograder / "python").symlink_to(sys.prefix)
    folders = gradescope_class.hand_in_class(root, str(autograder))
    results, found = graded(root, NAME, NAME), {}
    for student, folder in folders.items():
        submit(folder, autograder)
        found[student], for_staff = run_autograder(autograder)
        assert_same_marks(found[student], results[student], scores(root, NAME)[student])
        assert ("Flagged for review" in for_staff) == (student == "flagged")
    assert found["partly"]["score"] == 5.5
    assert "marked by hand" in found["partly"]["output"]
    assert "3.0," not in str(found["partly"])  # a part of the hidden test
    flag = found["flagged"]["tests"][0]
    assert flag["name"] == "Flagged for review" and MARKUP in flag["output"]
    assert {v for k, v in found["flagged"].items() if k.endswith("_format")} == {"text"}
    assert found["flagged"]["stdout_visibility"] == "hidden"

    (autograder / "source" / "assignment.msgpack").write_bytes(b"")
    failed, for_staff = run_autograder(autograder)
    assert failed["extra_data"]["fault"] and "not a mark" in failed["output"]
    assert "DecodeError" in for_staff and "DecodeError" not in str(failed)


def test_the_chapters_packages_are_required(tmp_path):
    def required(promised):
        files = {"chapter.toml": f"packages = [{promised!r}]"}
        cells = [IMPORTS, "import yaml", *exercise("double", "x * 2")]
        return _requirements(read_chapter(write_chapter(tmp_path, cells, files)))

    assert {f"PyYAML=={version('PyYAML')}", f"pytest=={version('pytest')}"} < {*required("pytest")}
    with pytest.raises(Refusal, match="promises `not_installed`"):
        required("not_installed")
