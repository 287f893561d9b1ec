"""`allow` and `max_lines`, and the exemption of given helpers and earlier answers."""

import itertools
import linecache

import pytest
import torch

from declaring import declare, said
from tensorschool import case
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.observing.observe import observe
from tensorschool.errors import Refusal

LESSON = """
import numpy as np
import torch

def arange(n, like):
    return torch.tensor([i for i in range(n)], device=like.device)

def where(q, a, b):
    return q * a + ~q * b

def each(function, x):
    return function(x)

def slow_totals(a):
    return torch.stack([a[: i + 1].sum() for i in range(len(a))])

def triangle(a):
    return where(arange(len(a), a)[:, None] >= arange(len(a), a), 1, 0) * (a[0] * 0 + 1)

def totals(a):
    return each(lambda b: where(arange(len(b), b)[:, None] >= arange(len(b), b), b, 0), a) @ a**0
"""
PUZZLE = {"allow": ["arithmetic", "comparison", "indexing", "@"], "max_lines": 1, "no_loops": True}
MASK = "(arange(len(a), a)[:, None] >= arange(len(a), a))"
_cells = itertools.count()


def run(source, namespace):
    name = f"<cell {next(_cells)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    exec(compile(source, name, "exec"), namespace)
    return namespace


def puzzle(**options):
    """A function from a student's cell, run after the lesson's, to the verdict on it."""
    examples = [case(a=torch.arange(n) * 0.5 + 1) for n in (3, 1, 9)]
    check = declare(run(LESSON, {}), "totals", example=examples, **PUZZLE | options).check()

    def verdict(source):
        if not source.startswith(("def ", "\n")):
            source = f"def totals(a):\n    return {source}"
        answer = run(source, run(LESSON, {}))["totals"]
        return judge(check, observe(answer, check.task, check.visible.cases))

    return verdict


@pytest.mark.parametrize(
    "source",
    [
        f"({MASK} * a) @ (a * 0 + 1)",
        f"torch.matmul(torch.multiply({MASK}, a), (0 * a).add_(1))",
        f"where({MASK}, a, 0) @ (1 - (2 / a) % 1 // 1 * -(1**a))",
        f"print(a, f'{{a.shape}} {{a.dtype}} {{a.device}}', a.size(0)) or ({MASK} * a) @ a**0",
        f'def totals(a):\n    """Text."""\n\n    # A remark\n    return (\n{MASK} * a\n) @ a**0',
        f"\ntotals = lambda a: ({MASK} * a) @ a**0",
        f"def where(q,a,b):  # typed again\n  return (q*a)+~q*b\n"
        f"def totals(a): return where({MASK}, a, 0) @ a**0",
    ],
)
def test_within_the_rules(source):
    verdict = puzzle()(source)
    assert verdict.status == "passed", said(verdict)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("a.cumsum(0)", "uses `cumsum` on line 2"),
        ("torch.ops.aten.cumsum.default(a, 0)", "uses `cumsum`"),
        (f"({MASK} * a).sum(1)", "From torch you may use only: `arithmetic`"),
        (f"(~~{MASK} * a) @ a**0", "`bitwise_not` (`~`)"),
        (f"torch.where({MASK}, a, 0) @ a**0", "uses `where` from torch"),
        ("torch.from_numpy(np.cumsum(a.numpy()))", "uses `numpy`"),
        ("torch.from_numpy(np.asarray(a).cumsum())", "uses `numpy`"),
        ("a.new_tensor(np.cumsum(a.tolist()))", "uses `tolist`"),
        (f"({MASK} * a) @ a**0 + float(a[0]) * 0", "uses `item`"),
        ("torch.from_numpy(np.tri(len(a), dtype='float32')) @ a", "uses `tensor`"),
        ("torch.Tensor(np.tri(len(a)).tolist()) @ a", "uses `tensor`"),
        ("each(lambda b: b.cumsum(0), a)", "uses `cumsum`"),
        ("slow_totals(a)", "no loops"),
        (
            "def where(q, a, b): return a.cumsum(0)\ndef totals(a): return where(0, a, 0)",
            "Your `where` differs from the lesson's",
        ),
        (f"def totals(a):\n    m = {MASK}\n    return (m * a) @ a**0", "has 2 lines"),
        (f"def totals(a): m = {MASK}; b = m * a; return b @ a**0", "has 3 lines"),
        (f"def totals(a):\n    if len(a): return ({MASK} * a) @ a**0", "has 2 lines"),
        (
            f"def work(a):\n    m = {MASK}\n    return (m * a) @ a**0\n"
            "def totals(a, f=work): return f(a)",
            "has 3 lines",
        ),
        (f"\nm = lambda a: {MASK}\ndef totals(a): return (m(a) * a) @ a**0", "has 2 lines"),
    ],
)
def test_outside_the_rules(source, words):
    verdict = puzzle()(source)
    assert verdict.status == "failed" and words in said(verdict)


def test_an_earlier_answer_is_exempt_with_its_helpers():
    source = """
def rows(a):
    return [torch.arange(len(a)).le(i).to(a) for i in range(len(a))]
def triangle(a):
    parts = rows(a)
    return torch.stack(parts)
def totals(a):
    return triangle(a) @ a
"""
    assert puzzle(uses=["triangle"])(source).status == "passed"
    assert puzzle()(source).status == "failed"
    assert puzzle(uses=["triangle"])(source.replace("triangle(a) @", "torch.stack(rows(a)) @")).line


def test_an_earlier_answer_does_not_shelter_a_callback():
    source = "def triangle(f): return f()\ndef totals(a): return triangle(lambda: a.cumsum(0))"
    assert "`cumsum`" in said(puzzle(uses=["triangle"])(source))


def test_a_given_helper_is_exempt_from_forbid():
    judged = puzzle(allow=None, forbid=["tensor"])
    assert judged(f"({MASK} * a).sum(1)").status == "passed"
    assert judged("a.cumsum(0) + torch.tensor(0)").status == "failed"


def test_the_keyword_given_names_the_helpers():
    given = ["arange", "where", "each", "slow_totals"]
    assert puzzle(given=given)("slow_totals(a)").status == "passed"
    with pytest.raises(Refusal, match="breaks its own rule.*`tensor`"):
        puzzle(given=["where"])


def test_a_helper_that_students_do_not_receive_is_not_given():
    exercise = declare(run(LESSON, {}), "totals", **PUZZLE)
    exercise.give(["arange", "slow_totals"])
    assert list(exercise.task.given) == ["arange"]
