"""The authors' guide's example is sound, and the audit notices each way of spoiling it."""

import re

import nbformat
import pytest
from msgspec.structs import replace
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tensorschool.authoring.audit import audit_lesson, lessons_at
from tensorschool.authoring.build import build
from tensorschool.checking import records
from tensorschool.classroom.setup import init
from tensorschool.errors import Refusal
from tensorschool.notebook.markers import Markers
from tiny_course import REPOSITORY

GUIDE = (REPOSITORY / "docs" / "authors.md").read_text("utf-8")
ANSWER, SIMPLEST, STRONGER, *_ = re.findall(r"```python\n(.*?)\n```", GUIDE, re.DOTALL)
EXAMPLE = [ANSWER, STRONGER]


def lesson(tmp_path, old="", new="", statement="# Ranges"):
    assert any(old in source for source in EXAMPLE)
    sources = ["import torch\nfrom tensorschool import check", *EXAMPLE]
    cells = [new_markdown_cell(statement), *(new_code_cell(s.replace(old, new)) for s in sources)]
    for number, cell in enumerate(cells):
        cell.id = f"cell{number}"
    path = tmp_path / "solutions" / "01-mine" / "ranges.ipynb"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells), path)
    return path


def audited(path, seeds=None):
    (found,) = lessons_at(path, Markers())
    return {name: one.faults + one.advice for name, one in audit_lesson(*found, seeds).items()}


def test_the_guides_example(tmp_path):
    assert audited(lesson(tmp_path)) == {"row_ranges": []}


def test_one_example_is_enough_and_the_audit_says_what_to_add(tmp_path):
    path = lesson(tmp_path, STRONGER, SIMPLEST)
    init(tmp_path / "course", path.parent)
    (audit,) = audit_lesson(*next(lessons_at(path, Markers()))).values()
    assert audit.faults == []
    for words in ("hints=", ".mistake", ".also_right", ".cases"):
        assert words in " ".join(audit.advice)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("x[:, -1] - x[:, 0]", "x.amax(-1) - x.amin(-1)", "Mistake 2 is passed"),
        ("x[:, -1] - x[:, 0]", "x.T.amax(1) - x.T.amin(1)", "does not get its own diagnosis"),
        ("x[:, -1] - x[:, 0]", "y", "Mistake 2 does not run"),
        ("x.max(1).values - x.min(1).values", "x.amax(1)", "Right answer 1 fails"),
        ("x.max(1).values - x.min(1).values", "x.amax(1) - x.amin(1)", "written differently"),
        ('task.mistake("This visits rows one by one.")', "", "caught looping"),
        ("Each row has a top and a bottom.", "x.amax(1) - x.amin(1)", "spells out"),
        ("return x.amax(1) - x.amin(1)", "return x", "A trivial answer passes"),
        ("return x.amax(1) - x.amin(1)", "return x.nonsense", "the reference fails"),
        ("no_loops=True", "tolerance=50", "still passes the check"),
        ("no_loops=True", "view_of='x'", "breaks its own rule"),
        ("def _(draw):", "def _(draw):\n    draw = type(draw)(0)", "memorised"),
    ],
)
def test_the_audit_finds(tmp_path, old, new, problem):
    assert problem in " ".join(audited(lesson(tmp_path, old, new), 2)["row_ranges"])


def test_an_exercise_may_not_be_named_like_a_check(tmp_path):
    with pytest.raises(Refusal, match="rename `check_ranges`"):
        audited(lesson(tmp_path, "row_ranges", "check_ranges"))


def test_a_rebuild_rewrites_only_what_has_really_changed(tmp_path):
    def rebuilt():
        return {path.name for path in build(tmp_path / "solutions", tmp_path / "notebooks", [])}

    lesson(tmp_path)
    assert {"ranges.ipynb", "ranges.checks"} < rebuilt()
    assert rebuilt() == set()
    edition = tmp_path / "notebooks" / "01-mine" / "ranges.ipynb"
    cells = nbformat.read(edition, 4).cells
    assert [cell.source for cell in cells[2:4]] == [
        "def row_ranges(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()",
        'check("row_ranges")',
    ]
    assert [cell.metadata.nbgrader.grade_id for cell in cells[2:4]] == [
        "row_ranges",
        "check_row_ranges",
    ]

    path = edition.with_suffix(".checks")
    record = records.read(path)
    check = record.checks["row_ranges"]
    for factor, expected in ((1 + 1e-6, set()), (1.01, {"ranges.checks"})):
        first, *rest = check.visible.reference.observations
        nudged = replace(first.result, data=(first.result.numbers * factor).tobytes())
        reference = replace(
            check.visible.reference, observations=(replace(first, result=nudged), *rest)
        )
        changed = replace(check, visible=replace(check.visible, reference=reference))
        path.write_bytes(records.to_bytes(replace(record, checks={"row_ranges": changed})))
        assert rebuilt() == expected
