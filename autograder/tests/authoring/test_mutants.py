"""Mutating a reference finds cases that are too weak, and stays quiet about strong ones."""

import functools
import importlib.util

import pytest
import torch
from torch import nn

from declaring import Judged, Predicted
from tensorschool import case
from tensorschool.authoring import mutants
from tensorschool.authoring.mutants import surviving_mutants
from tensorschool.authoring.mutations import mutations


def survivors(reference, cases, right=(), **options):
    judged = Judged(reference, cases, **options)
    judged.exercise.others_right += right
    tried, found = surviving_mutants(judged.exercise, judged.check)
    assert tried >= max(1, len(found))
    judged.passes(reference)
    return "\n".join(found)


def matrices(draw):
    yield case(x=draw.floats(3, 4))


def positive(draw):
    yield case(x=draw.floats(3, 4, low=1, high=3))


def magnitudes(x):
    sizes = x.abs()
    return sizes.sum(1)


def test_a_survivor_is_named_with_its_line_and_change():
    line = magnitudes.__code__.co_firstlineno + 1
    assert survivors(magnitudes, positive) == (
        f"In line {line}, `sizes = x.abs()`, changing `x.abs()` to `x` still passes the check, "
        "although it changes the result on inputs with values of both signs. "
        "Add such a case. If the statement rules out such inputs, add the changed code with "
        "`also_right`."
    )
    assert not survivors(magnitudes, matrices)


@pytest.mark.parametrize(
    ("reference", "inputs", "change"),
    [
        (lambda x, t: x >= t, lambda d: {"x": d.floats(40), "t": 0.005}, "to `x > t`"),
        (lambda x: x.clamp(max=5), lambda d: {"x": d.floats(9)}, "`5` to `6`"),
        (lambda x: x.mean(0), lambda d: {"x": d.floats(1, 4)}, "to `x.sum(0)`"),
        (lambda x: x.T, lambda d: {"x": d.floats(1, 1)}, "`x.T` to `x`"),
        (lambda x, n: x * n, lambda d: {"x": d.floats(3), "n": 1}, "`n=2`"),
    ],
)
def test_weak_cases_leave_survivors(reference, inputs, change):
    assert change in survivors(reference, lambda draw: [case(**inputs(draw))])


def test_a_wide_tolerance_leaves_survivors():
    def reference(x):
        return x + 0.001

    assert "to `x - 0.001`" in survivors(reference, positive, tolerance=0.01)
    assert not survivors(reference, positive)


def test_equivalent_mutants_are_not_reported():
    assert not survivors(lambda x: torch.where(x < 0, 0, x).sum(dim=-1), matrices)
    assert not survivors(lambda n: 1 + torch.randn(n), lambda d: [case(n=50_000)], random=True)


def test_inputs_on_which_right_answers_disagree_do_not_count():
    assert not survivors(magnitudes, positive, right=[lambda x: x.sum(1)])


def test_endless_mutants_are_stopped():
    def halvings(n):
        count = 0
        while n > 1:
            n //= 2
            count += 1
        return count

    assert not survivors(halvings, lambda draw: [case(n=n) for n in (1, 2, 3, 4, 7, 8, 100)])


def test_methods_are_mutated():
    class Capped(nn.Module):
        def __init__(self):
            super().__init__()
            self.limit = 5

        @staticmethod
        def size(x):
            return x.abs()

        def forward(self, x):
            return self.size(x).clamp(max=self.limit)

    def drive(answer, x):
        return answer()(x)

    found = survivors(Capped, positive, driver=drive)
    assert "`5` to `6`" in found and "`x.abs()` to `x`" in found
    assert any("removing `super().__init__()`" in one.description for one in mutations(Capped))


def test_decorators_closures_and_modules(tmp_path):
    file = tmp_path / "answers.py"
    file.write_text("import torch\n\n@torch.no_grad()\ndef answer(x):\n    return x.relu()\n")
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("a", file))
    module.__spec__.loader.exec_module(module)
    assert "In line 5, `return x.relu()`" in survivors(module.answer, positive)
    floor = 0
    assert "changing `x.clamp(floor)` to `x`" in survivors(lambda x: x.clamp(floor), positive)


def test_there_is_nothing_to_try_without_source():
    for reference in (torch.relu, functools.partial(torch.add, 1), eval("lambda x: x + 1")):
        judged = Judged(reference, matrices)
        assert surviving_mutants(judged.exercise, judged.check) == (0, [])
    assert surviving_mutants(None, Predicted(1).check) == (0, [])


def test_a_slow_exercise_gets_fewer_mutants(monkeypatch):
    monkeypatch.setattr(mutants, "SECONDS", 0)
    judged = Judged(magnitudes, matrices)
    assert surviving_mutants(judged.exercise, judged.check).tried == 1
