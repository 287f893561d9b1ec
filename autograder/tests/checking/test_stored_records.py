"""A record of version 1 still judges a learner's answers.

`version-1.checks` was written by commit a50bd08, with `ANSWERS` as its references.
"""

import shutil
from pathlib import Path

import pytest

from tensorschool import check, learner

ANSWERS = """
import torch
masked = lambda x: x.masked_fill(x < 0, -1e9)
tiny = lambda x: x * 1e-5
scalar = lambda x: x.cpu().numpy().sum()
members = lambda x: frozenset(x.flatten().tolist())
sparse = lambda x: x.cpu().to_sparse()
model = lambda x: torch.nn.Linear(*x.shape)
counts = lambda x: {0: len(x), "1": 2, (1, 2): [x]}
text = lambda x: "ab" * 2000
lookup = lambda table: table["1"] + table["a"]
coins = lambda count: torch.randint(2, (count,))
guess = {"1": (2, 3), "b": True}
"""


@pytest.fixture
def verdict(tmp_path, monkeypatch, capsys):
    shutil.copy(Path(__file__).with_name("version-1.checks"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(learner, "declared", {})

    def of(name, code=""):
        exec(f"{ANSWERS}\n{code}\ncheck({name!r})", {"check": check})
        return capsys.readouterr().out

    return of


@pytest.mark.parametrize("name", [line.split()[0] for line in ANSWERS.splitlines()[2:]])
def test_right_answers_pass(verdict, name):
    assert f"{name}: passed" in verdict(name)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("masked", "(-10 * x).masked_fill(x < 0, -1e9)", "is wrong in"),
        ("masked", "x.relu()", "It fills with zeros."),
        ("members", "x.flatten().tolist()", "should be a set"),
        ("counts", "{0: 9, '1': 2, (1, 2): [x]}", "`0` is 9"),
    ],
)
def test_wrong_answers_fail(verdict, name, code, words):
    said = verdict(name, f"{name} = lambda x: {code}")
    assert f"{name}: failed" in said and words in said
