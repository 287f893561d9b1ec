"""A course that version 0.2.0 (commit a50bd08) stored opens whole. Its class is synthetic.

It has marks and a comment given by hand, an overridden check, a deadline at 10% a day, two
extensions, a missing lesson, results without a digest of the checks, and an ungraded
resubmission. Its `exported.csv` and `feedback/` are what that version wrote.
"""

import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import nbformat
import pytest

from tensorschool.gradebook.course import Course
from tensorschool.grading.feedback import write_feedback
from tiny_course import CHAPTER, grade, run
from writing import contents


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("course-0.2.0.zip"), tmp_path / "course")
    return tmp_path / "course"


def exported(root, code=0):
    output = root.parent / "out.csv"
    said = run(
        root,
        "tensorschool",
        "export",
        CHAPTER,
        "--sheet",
        "sheet.csv",
        "--output",
        output,
        code=code,
    )
    return said if code else output.read_text()


def page(root):
    return (root / "feedback" / "ada" / CHAPTER / "first.html").read_text()


def test_the_same_marks_before_and_after_a_regrade(stored):
    expected = (stored / "exported.csv").read_text()
    assert "ada,Ada Synthetic,6.00" in expected and "bo,Bo Synthetic,5.60" in expected
    shown = set(
        re.findall(r"<pre>.*?</pre>|A known mistake in double.|Say more.", page(stored), re.S)
    )
    assert len(shown) >= 8
    for resubmitted in ("", ",4.00"):
        assert exported(stored) == expected.replace("Fay Synthetic", f"Fay Synthetic{resubmitted}")
        run(stored, "tensorschool", "feedback", CHAPTER)
        assert all(text in page(stored) for text in shown) and "It goes wrong on" in page(stored)
        assert len(grade(stored, force=True).graded) == 5
    run(stored, "tensorschool", "handout", CHAPTER)


def test_an_autograded_notebook_that_jupyter_saved_again(stored):
    path = stored / "autograded" / "ada" / CHAPTER / "first.ipynb"
    nbformat.write(nbformat.read(path, 4), path)
    write_feedback(Course.open(stored), CHAPTER)
    assert "Because &lt;b&gt;x&lt;/b&gt; &amp; y." in page(stored)


def test_marks_go_stale_once_converted_and_stay_stale_if_they_were(stored):
    source = stored / "source" / CHAPTER / "first.ipynb"
    source.write_text(source.read_text().replace("= 7", "= 8"))
    Course.open(stored)  # only cy's results lack the digest that would show this change
    assert [line.partition(",")[0] for line in exported(stored).splitlines() if "." in line] == [
        "cy"
    ]
    source.write_text(source.read_text().replace("= 8", "= 9"))
    assert "Nobody has an up-to-date grade" in exported(stored, code=1)


def test_commands_that_read_write_nothing(stored):
    Course.open(stored)
    (stored / "nbgrader_config.py").open("a").write("c.Tensorschool.late_percent_per_day = 20\n")
    before = contents(stored), {path: path.stat().st_mtime_ns for path in stored.rglob("*")}
    assert "bo,Bo Synthetic,4.20" in exported(stored)
    run(stored, "tensorschool", "report", "--output", stored.parent / "report.html")
    assert (
        contents(stored),
        {path: path.stat().st_mtime_ns for path in stored.rglob("*")},
    ) == before


def test_a_gradebook_that_a_question_mark_put_outside_comes_home(stored):
    (stored / "gradebook.db").rename(stored.parent / "why")
    (stored.parent / "why?").mkdir()
    root = stored.rename(stored.parent / "why?" / "course")
    assert exported(root) == (root / "exported.csv").read_text()


def test_the_names_that_stored_notebooks_and_configs_use_still_exist(stored):
    hooks = json.loads((stored / "nbgrader_config.json").read_text())
    names = [setting["exporter_class"] for setting in hooks.values()]
    used = {
        "classroom.exchange": "Collect",
        "checking.devices": "second_device",
        "display.broadcasting": "show_broadcast show_reduction show_shapes",
        "display.graph": "show_graph",
        "display.indexing": "show_gather show_scatter",
        "display.numbers": "show_bits show_histograms",
        "display.precision": "show_convergence show_gradients show_maps",
        "display.training": "ProgressBar show_confusion show_curves",
    }
    names += [f"tensorschool.{module}.{name}" for module in used for name in used[module].split()]
    for module, _, name in (name.rpartition(".") for name in names):
        assert callable(getattr(import_module(module), name))
