"""`check`, `hint` and `progress` in a real kernel, and the state that a check leaves behind."""

import io
import random
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from nbclient import NotebookClient

from declaring import Judged
from tensorschool import case, learner
from tensorschool.checking import records
from tensorschool.checking.finding_records import FROM_PACKAGE
from tensorschool.display.picture import Picture
from tensorschool.files import shipped_edition
from tiny_course import CHAPTER, Work, run


def outputs(folder, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    return ["".join(o["data"]["text/plain"] for o in cell.outputs) for cell in notebook.cells]


def test_in_a_kernel(course):
    _, undefined, failed, passed, one, two, where, typo, stale, missing = outputs(
        course / "release" / CHAPTER,
        "from tensorschool import check, hint, progress; from pathlib import Path",
        "check('double')",
        "double = lambda x: x ** 2\ncheck('double')",
        "double = lambda x: x * 2\ncheck('double')",
        "hint('flip')",
        "hint('flip')",
        "progress()",
        "check('doubel')",
        "Path('first.checks').write_text('tensorschool record 0')\ncheck('double')",
        "for path in Path().glob('*.checks'): path.unlink()\ncheck('double')",
    )
    assert "not attempted" in undefined
    assert all(word in failed for word in ("failed", "A known mistake", "expected", "yours"))
    assert "passed" in passed and ("simulated" in passed) != torch.cuda.is_available()
    assert "First hint" in one and "Second hint" not in one and "Second hint" in two
    assert "First: 1 of 4 passed" in where and "Next: `flip`" in where
    assert "Did you mean `double`?" in typo
    assert "not made for this version" in stale
    assert "no .checks file" in missing


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """The first shipped lesson's record, for a learner whose folder holds only the notebook."""
    notebook = min(shipped_edition().glob("*/*.ipynb"))
    shutil.copy(notebook, tmp_path / "Copy of it.ipynb")
    monkeypatch.chdir(tmp_path)
    fresh = {"_started_in": tmp_path, "_statuses": {}, "_hints_given": Counter(), "declared": {}}
    for name, value in fresh.items():
        monkeypatch.setattr(learner, name, value)
    return records.read(notebook.with_suffix(records.SUFFIX))


def test_a_shipped_lesson_needs_no_record(shipped, tmp_path, capsys):
    def said(source):
        exec(source, dict(vars(learner)))
        return capsys.readouterr().out

    name, check = next((n, check) for n, check in shipped.checks.items() if check.hints)
    assert check.hints[0] in said(f"hint({name!r})")
    first, second = said(f"check({name!r})"), said(f"check({name!r})")
    assert f"{name}: not attempted" in first
    assert FROM_PACKAGE in first and FROM_PACKAGE not in second
    assert f"{shipped.title}: 0 of {len(shipped.checks)} passed" in said("progress()")
    assert f"Did you mean `{name}`?" in said(f"check({name + 's'!r})")
    in_terminal = run(tmp_path, "tensorschool", "check", ".", code=1)
    assert f"0 of {len(shipped.checks)} passed" in in_terminal and FROM_PACKAGE in in_terminal

    changed = replace(shipped, checks={name: replace(check, hints=("Our own hint.",))})
    (tmp_path / f"{shipped.lesson}.checks").write_bytes(records.to_bytes(changed))
    assert "Our own hint." in said(f"hint({name!r})")
    removed = next(other for other in shipped.checks if other != name)
    assert "No exercise here" in said(f"check({removed!r})")


def test_signs_that_a_pipe_cannot_encode(monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", pipe)
    Picture("✓ é → 字", "").show()
    assert pipe.buffer.getvalue() == "+ é > ?\n".encode("cp1252")


def test_validate_reports_the_diagnosis(course):
    work = Work(course, "ada", {"double": "def double(x):\n    return x * x"})
    said = run(work.folder, "nbgrader", "validate", "first.ipynb")
    assert "A known mistake in double." in said and "learner.py" not in said


def settings():
    return (
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),
        random.getstate(),
        torch.is_grad_enabled(),
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.get_float32_matmul_precision(),
        torch.backends.cudnn.allow_tf32,
        torch.backends.cudnn.conv.fp32_precision,
        plt.get_fignums(),
        sys.gettrace(),
        sys.stdout,
        torch.Generator,
        torch.overrides._get_current_function_mode_stack(),
    )


@pytest.fixture
def unusual_settings():
    plt.switch_backend("agg")
    plt.figure()
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("high")
    with torch.no_grad():
        yield
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")
    plt.close("all")


@pytest.mark.parametrize("ending", [None, ValueError, KeyboardInterrupt])
def test_a_check_leaves_no_trace(unusual_settings, ending):
    def cases(draw):
        yield case(x=draw.floats(2))

    def meddler(x):
        assert torch.is_grad_enabled() and torch.ones(1).dtype == torch.float32
        assert torch.get_float32_matmul_precision() == "highest"
        torch.manual_seed(1), np.random.seed(1), random.seed(1), plt.figure()
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float16)
        torch.set_default_device("meta")
        if ending and x.is_cuda:
            raise ending
        return x

    judged, before, statuses = Judged(lambda x: x, cases, no_loops=True), settings(), []
    with suppress(KeyboardInterrupt):
        statuses.append(judged(meddler).status)
    assert statuses == {None: ["passed"], ValueError: ["failed"], KeyboardInterrupt: []}[ending]
    assert settings() == before


def test_checking_needs_no_jupyter():
    program = (
        "import sys; from tensorschool import check, exercise, show\n"
        "print([m for m in ('IPython', 'nbformat', 'jupyter_core') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
