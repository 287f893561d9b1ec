"""Lesson cells are skipped where that is safe, and only there."""

import pytest

from tensorschool.checking.model import Task
from tensorschool.checking.records import digest
from tensorschool.notebook.planner import Observe, Planner, steps_of
from tensorschool.notebook.reading import Cell

GIVEN = [
    "from __future__ import annotations\nimport os\nimport torch\nimport matplotlib.pyplot as plt",
    "SCALE = {}\ndef setup():\n    SCALE['by'] = 2",
    "setup()",
    "def helper(x):\n    return x",
    "plt.plot(helper([1]))",
]


def planned(answer, effort):
    cells = [Cell("code", source) for source in [*GIVEN, answer, "check('f')", "later()"]]
    steps = steps_of(cells, {"f": Observe(Task("f"), ())}, [*map(digest, [*GIVEN, "later()"])])
    return [step.source for step in Planner(steps).plan(["f"], effort) if step.source]


@pytest.mark.parametrize("effort", ["quick", "thorough"])
def test_a_self_contained_answer_needs_only_its_imports(effort):
    answer = "def times(k):\n    return lambda x: torch.exp(x) * k\nf = times(float('2'))"
    imports = "from __future__ import annotations\nimport torch"
    assert planned(answer, effort) == [imports, answer, "f"]


@pytest.mark.parametrize(
    "answer",
    [
        "f = lambda x: x * SCALE['by']",
        "f = lambda x: helper(x)",
        "f = torch.rand(1)",
        "def made():\n    return torch.rand(1)\nf = made()",
        "def made(by):\n    return by(1)\nf = made(torch.rand)",
        "def f(x, noise=torch.rand(1)): return x + noise",
        "f = lambda x: torch.load('saved.pt')",
        "f = lambda x: os.environ['A']",
        "f = lambda x: x.cuda()",
        "f = lambda x: globals()['SCALE']",
        "f = _",
        "from mine import f",
        "from mine import *",
        "%run mine.py",
    ],
)
def test_any_other_answer_gets_every_cell_above_it_on_a_second_try(answer):
    assert "setup()" not in planned(answer, "quick")
    assert planned(answer, "thorough") == [*GIVEN, answer, "f"]
