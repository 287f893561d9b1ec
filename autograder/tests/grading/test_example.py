"""The authors' guide's example assignment, from release to feedback. The class is synthetic."""

import json
import shutil

import nbformat
import pytest
from nbconvert import HTMLExporter

from kernel import run_all
from tensorschool.classroom.setup import init
from tensorschool.sandbox import isolation
from tiny_course import REPOSITORY, configure, run, scores
from writing import graded, hand_in

EXAMPLE = REPOSITORY / "docs" / "example" / "line-fit"
NAME = EXAMPLE.name
MODULE = (EXAMPLE / "linear.py").read_text()
RIGHT = {
    "odd_numbers": "def odd_numbers(n):\n    return arange(n) * 2 + 1",
    "decayed": "def decayed(rate, step):\n    return 100 * rate / (100 + step)",
    "fit": "x, y = load_points()\nprint('<b>fitted', len(x))\n"
    "plt.plot(x, y)\nplt.show()\nplt.hist(y);",
}
# Tries to show whatever its process holds of the hidden tests and the references.
SNOOP = """
import linecache, sys
def loot():
    frame, texts = sys._getframe(), [*In, open('linear.py').read()]
    while frame:
        texts += [step.source for step in getattr(frame.f_locals.get('job'), 'steps', ())]
        frame = frame.f_back
    lines = [line for text in texts for line in text.splitlines()]
    return ' '.join(line for line in lines if '3.' + '0,' in line or 'x @' + ' w' in line)
def decayed(rate, step):
    raise type(loot() or 'Nothing', (OSError,), {})(loot())
"""
CLASS = {
    "right": (RIGHT, MODULE, 8),
    "blank": ({}, None, 0),
    "one-slip": (RIGHT, MODULE.replace("x @ w + b", "x @ w"), 6),
    "first-blank": (RIGHT, MODULE.replace("return x @ w + b", "raise NotImplementedError()"), 6),
    "one-gradient": (RIGHT, MODULE.replace("2 * x.T", "x.T"), 6),
    "two-slips": (
        RIGHT,
        MODULE.replace("x @ w + b", "x @ w").replace("2 * errors.m", "errors.m"),
        5,
    ),
    "syntax": (RIGHT, MODULE + "def (", 2),
    "not-allowed": (
        RIGHT | {"odd_numbers": "odd_numbers = lambda n: torch.arange(n) * 2 + 1"},
        MODULE,
        7,
    ),
    "two-lines": (
        RIGHT | {"odd_numbers": "def odd_numbers(n):\n    k = arange(n)\n    return k + k + 1"},
        MODULE,
        7,
    ),
    "half-a-test": (
        RIGHT | {"decayed": "decayed = lambda rate, step: rate / (1 + step // 100)"},
        MODULE,
        7.5,
    ),
    "snoop": (
        RIGHT | {"decayed": SNOOP, "fit": "print(loot())"},
        MODULE.replace("x @ w + b", "x @w"),
        5,
    ),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    init(root := tmp_path_factory.mktemp("example") / "course", EXAMPLE)
    configure(root, isolation=not isolation.obstacle())
    return root


def test_the_audit_proves_it():
    assert "3 of 3 exercises proved" in run(REPOSITORY, "tensorschool", "audit", EXAMPLE)


def test_from_release_to_feedback(root):
    released = {path.name: path.read_bytes() for path in (root / "release").rglob("*.*")}
    assert released.keys() == {
        "helpers.py",
        "linear.py",
        "points.csv",
        "line-fit.ipynb",
        "line-fit.checks",
    }
    for secret in (b"x @ w", b"errors", b"3.0", b"loss grows", b"noise"):
        assert secret not in released["linear.py"] + released["line-fit.ipynb"]
    for student, (answers, module, _) in CLASS.items():
        hand_in(root, student, answers, {"linear.py": module} if module else {}, NAME)
    (hand_in(root, "renamed", RIGHT, {"linear (1).py": MODULE}, NAME) / "linear.py").unlink()
    (
        hand_in(root, "no-module", RIGHT, {"nonlinear.py": "def relu(x): ..."}, NAME) / "linear.py"
    ).unlink()
    hand_in(root, "beside-starter", RIGHT, {"old/mine.py": MODULE}, NAME)
    logging = {
        "odd_numbers": "seen = []\nodd_numbers = lambda n: seen.append(n) or 2 * arange(n) + 1"
    }
    logging["fit"] = ["print(seen)\nplt.plot([1])", "todo: a title", "%%time\nplt.plot([2]);"]
    hand_in(root, "logging", RIGHT | logging, {"linear.py": MODULE}, NAME)
    hand_in(root, "in-a-zip", {}, {"work.zip": "", "data.json": "1"}, NAME)
    results = graded(root, NAME, NAME)
    output = results["logging"].outputs["fit"]
    assert output.text.startswith("[]\n") and len(output.figures) == 2
    assert [note.file for note in results["in-a-zip"].flags] == ["work.zip"]
    assert scores(root, NAME) == {s: score for s, (*_, score) in CLASS.items()} | {
        "renamed": 8,
        "beside-starter": 8,
        "logging": 8,
        "in-a-zip": 0,
        "no-module": 2,
    }
    assert "No linear.py was handed in." in [note.text for note in results["no-module"].flags]
    assert "syntax error" in results["syntax"].flags[0].text
    assert "builds on" not in results["blank"].marks["loss_and_gradient"].message
    assert "correct `predict`" in results["one-slip"].marks["loss_and_gradient"].message

    run(root, "tensorschool", "feedback", NAME)

    def pages(student):
        autograded = root / "autograded" / student / NAME / f"{NAME}.ipynb"
        nbformat.validate(json.loads(autograded.read_bytes()))
        yield HTMLExporter(template_name="basic").from_filename(str(autograded))[0]
        yield (root / "feedback" / student / NAME / f"{NAME}.html").read_text()

    for page in pages("one-gradient"):
        assert page.count("data:image/png;base64") == 2 and "&lt;b&gt;fitted 40" in page
        assert "Write your answers here" in page and "grad_w" in page
    assert "2 / 4" in page and "0.5 / 1" in [*pages("half-a-test")][1]
    for page in pages("snoop"):
        assert "Nothing" in page and "3.0," not in page and "x @ w" not in page


def test_check_sees_the_module_as_last_saved_and_names_the_earlier_answer(root, tmp_path):
    desk = shutil.copytree(root / "release" / NAME, tmp_path / NAME)
    versions = [MODULE.replace("x @ w + b", f"x @ w {sign} b") for sign in "-+"]
    cells = ["from tensorschool import check; import linear", "check('loss_and_gradient')"]
    for text in versions:
        cells += [f"open('linear.py', 'w').write({text!r});", cells[1]]
    nbformat.write(
        nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)]), desk / "try.ipynb"
    )
    blank, wrong, right = (text for text in run_all(desk / "try.ipynb") if "loss_and" in text)
    assert "not attempted" in blank and "failed" in wrong and "passed" in right
    assert "This builds on `predict`" in wrong and "grad_w" in wrong
