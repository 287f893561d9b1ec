"""`check`, `hint` and `progress` in a real kernel, and the state that a check leaves behind."""

import random
import subprocess
import sys
from contextlib import suppress

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient

from declaring import Judged
from tensorschool import case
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
