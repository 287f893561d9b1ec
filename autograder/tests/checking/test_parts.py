"""Partial credit: each fault costs the part that it falls under."""

import pytest
import torch
from msgspec.structs import replace
from torch import nn

from declaring import Judged
from tensorschool import case
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Attempt, Failure
from tensorschool.display.verdicts import picture

EVERY = {"loss": 2, "result": 1, "gradients": 2, "device": 1, "no_loops": 0.5}


def cases(draw):
    for size in (3, 1, 9):
        yield case(x=draw.floats(size).requires_grad_())


def right(x):
    return {"loss": (x * x).sum(), "count": len(x), "signs": x.detach().sign()}


def changing(**changes):
    return lambda x: right(x) | {key: change(x) for key, change in changes.items()}


def looping(x):
    return sum(value * value for value in x)


def on_cpu(x):
    return (x * x * torch.ones(len(x), dtype=x.dtype)).sum()


def lost(answer, parts):
    verdict = Judged(right, cases, graph="kept", no_loops=True, parts=parts)(answer)
    names = {part.name for part in verdict.parts if not part.earned}
    assert [(part.name, part.points) for part in verdict.parts] == list(parts.items())
    assert (verdict.status == "passed") == (not names)
    return names


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        (right, []),
        (changing(loss=lambda x: (x * x).sum() + 1), ["loss"]),
        (changing(loss=lambda x: (x * x).sum().detach()), ["gradients"]),
        (changing(loss=lambda x: (x * x.detach()).sum()), ["gradients"]),
        (changing(loss=lambda x: x.sum()), ["loss", "gradients"]),
        (changing(count=lambda x: 0), ["result"]),
        (changing(extra=lambda x: 0), ["result"]),
        (lambda x: {"loss": (x * x).sum()}, ["result"]),
        (changing(loss=looping), ["no_loops"]),
        (changing(loss=on_cpu), ["device"]),
        (changing(signs=lambda x: x.detach().sign().cpu()), ["device"]),
        (changing(loss=on_cpu, count=lambda x: 0), ["result", "device"]),
        (lambda x: 0, EVERY),
        (lambda x: 1 / 0, EVERY),
        (changing(count=lambda x: len(x) if len(x) > 1 else 1 / 0), EVERY),
    ],
)
def test_a_fault_costs_its_part(answer, names):
    assert lost(answer, EVERY) == set(names)


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        (changing(signs=lambda x: x.detach().sign().cpu()), ["signs"]),
        (changing(loss=on_cpu), ["loss", "signs"]),
        (changing(count=lambda x: 0), ["loss", "signs"]),
        (changing(loss=looping), ["loss", "signs"]),
        (changing(loss=lambda x: (x * x.detach()).sum()), ["loss", "signs"]),
    ],
)
def test_faults_that_have_no_part_of_their_own(answer, names):
    assert lost(answer, {"loss": 1, "signs": 1}) == set(names)


def test_a_tensor_result_and_its_gradients():
    judged = Judged(lambda x: x * x, cases, graph="kept", parts={"result": 1, "gradients": 1})
    for answer, earned in [(lambda x: x.detach() ** 2, 0), (lambda x: x * x + 1, 1)]:
        assert [part.earned for part in judged(answer).parts] == [earned == 0, earned == 1]


def test_the_gradients_of_a_module():
    class Frozen(nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + self.bias.detach()

    def weighted(draw):
        yield case(weights=draw.weights(nn.Linear(3, 2)), x=draw.floats(4, 3))

    def drive(answer, weights, x):
        return module_behaviour(answer(3, 2), weights, x)

    judged = Judged(nn.Linear, weighted, drive, parts={"output": 2, "gradients": 1})
    assert [part.earned for part in judged(Frozen).parts] == [True, False]
    text = picture(judged(Frozen)).text
    assert "Points: 2 of 3\n  ✓ output: 2 of 2\n  ✗ gradients: 0 of 1" in text
    assert "gradients: 0 of 1" in picture(judged(Frozen)).html
    assert picture(judged(nn.Linear)).text.startswith("✓ answer: passed")


def test_no_attempt_earns_nothing():
    check = Judged(right, cases, parts={"loss": 1, "result": 1}).check
    half_right = Judged(changing(count=lambda x: 0), cases).check.visible.reference
    assert [part.earned for part in judge(check, half_right).parts] == [True, False]
    for attempt in [
        Attempt(blank="Not defined."),
        Attempt(stopped=Failure("Stopped", "Too slow.")),
        replace(half_right, untouched=True),
        replace(half_right, observations=half_right.observations[:1]),
    ]:
        assert [part.earned for part in judge(check, attempt).parts] == [False, False]
