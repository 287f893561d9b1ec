"""Sound formulas pass and wrong ones fail, whatever the scale of the numbers."""

import math
import os

import pytest
import torch
from torch.nn import functional as F

from declaring import Judged
from tensorschool import case
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.observing.observe import observe

SEEDS = int(os.environ.get("TOLERANCE_SEEDS", 2))


def matrix(scale=1.0, shift=0.0, dtype=torch.float32):
    return lambda draw: {"x": (draw.floats(6, 8) * scale + shift).to(dtype)}


def masked(share):
    def inputs(draw):
        mask = draw.floats(6, 8, low=0, high=1) < share
        mask[0, :2] = torch.tensor([False, True])
        return {"x": draw.floats(6, 8), "mask": mask}

    return inputs


def with_one(value, scale=1.0):
    def inputs(draw):
        x = draw.floats(6, 8) * scale
        x[draw.integer(0, 5), draw.integer(0, 7)] = value
        return {"x": x}

    return inputs


def near(gap):
    def inputs(draw):
        a = draw.floats(4, 6)
        return {"a": a, "b": a + gap}

    return inputs


def labelled(scale):
    return lambda draw: {"x": draw.floats(8, 5) * scale, "y": draw.integers(0, 4, 8)}


def tracked(draw):
    return {"x": draw.floats(6, 8).requires_grad_()}


def attention_inputs(draw):
    return {name: draw.floats(2, 5, 8) for name in "qkv"}


def attention(q, k, v, fill=-1e9, root=0.5):
    future = torch.ones(5, 5, dtype=torch.bool, device=q.device).triu(1)
    return (q @ k.mT / 8**root).masked_fill(future, fill).softmax(-1) @ v


def normalised(x, correction=0):
    return (x - x.mean(1, True)) / (x.var(1, keepdim=True, correction=correction) + 1e-5).sqrt()


def gradient(function):
    def of(x, *rest):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x, *rest), x)[0]

    return of


def in_float64(function):
    return lambda x: function(x.double()).to(x.dtype)


def tiny_ones(change):
    return lambda x: torch.where(x.softmax(1) < 1e-7, change(x.softmax(1)), x.softmax(1))


def expanded(a, b):
    return a.square().sum(1, True) + b.square().sum(1) - 2 * a @ b.T


# Each row: the inputs, the reference, right answers and wrong answers.
TABLE = {
    **{
        f"{share:.0%} masked": (
            masked(share),
            lambda x, mask: x.masked_fill(mask, -1e9),
            [lambda x, mask: torch.where(mask, -1e9, x), lambda x, mask: x - 1e9 * mask],
            [
                lambda x, mask: (-10 * x).masked_fill(mask, -1e9),
                lambda x, mask: (1.01 * x).masked_fill(mask, -1e9),
                lambda x, mask: x.masked_fill(mask, -1e8),
            ],
        )
        for share in (0.2, 0.97)
    },
    "mostly masked by addition": (
        masked(0.9),
        lambda x, mask: x - 1e4 * mask,
        [lambda x, mask: torch.where(mask, x - 1e4, x)],
        [lambda x, mask: torch.where(mask, x - 1e4, 1.01 * x)],
    ),
    "a mask and zeros": (
        masked(0.8),
        lambda x, mask: torch.zeros_like(x).masked_fill(mask, -1e9),
        [lambda x, mask: -1e9 * mask.to(x.dtype)],
        [lambda x, mask: torch.full_like(x, 0.01).masked_fill(mask, -1e9)],
    ),
    "masked by a threshold": (
        matrix(),
        lambda x: x.masked_fill(x < 2, -1e9),
        [lambda x: torch.where(x >= 2, x, -1e9)],
        [lambda x: (1.01 * x).masked_fill(x < 2, -1e9)],
    ),
    "an outlier": (
        with_one(1e12),
        lambda x: x * 3,
        [lambda x: x + x + x],
        [lambda x: torch.where(x > 9, x * 3, x * 3.01)],
    ),
    **{
        f"times {factor}": (
            matrix(),
            lambda x, factor=factor: x * factor,
            [lambda x, factor=factor: x / (1 / factor)],
            [lambda x, f=factor * wrong: x * f for wrong in (-1, 0, 1.01)],
        )
        for factor in (1e-2, 1e-5, 1e-20)
    },
    "a tiny Python float": (
        matrix(),
        lambda x: x.abs().mean().item() * 1e-8,
        [lambda x: (x * 1e-8).abs().mean().item()],
        [lambda x: x.abs().mean().item() * 1.01e-8],
    ),
    "tiny constants": (
        lambda draw: {"count": draw.integer(5, 9)},
        lambda count: torch.arange(count) * 1e-7,
        [lambda count: torch.linspace(0, (count - 1) * 1e-7, count)],
        [lambda count: torch.arange(count) * 2e-7],
    ),
    "softmax with one tiny probability": (
        with_one(-25, 0.3),
        lambda x: x.softmax(1),
        [lambda x: x.exp() / x.exp().sum(1, True), lambda x: (x - x.logsumexp(1, True)).exp()],
        [tiny_ones(lambda p: 0 * p), tiny_ones(lambda p: 1.1 * p), lambda x: x.softmax(1) + 1e-9],
    ),
    **{
        f"softmax of wide logits near {shift}": (
            matrix(8, shift),
            lambda x: x.softmax(1),
            [in_float64(lambda x: x.softmax(1)), lambda x: x.log_softmax(1).exp()],
            [tiny_ones(lambda p: 2 * p), lambda x: x.softmax(1).clamp(min=1e-8)],
        )
        for shift in (0, 1000)
    },
    **{
        f"log-softmax at scale {scale}": (
            matrix(scale),
            lambda x: x.log_softmax(1),
            [lambda x: x - x.logsumexp(1, True), in_float64(lambda x: x.log_softmax(1))],
            [lambda x: x - x.amax(1, True) - 0.01, lambda x: x.log_softmax(0)],
        )
        for scale in (1, 10, 40)
    },
    "a loss for each sample": (
        labelled(10),
        lambda x, y: F.cross_entropy(x, y, reduction="none"),
        [lambda x, y: x.logsumexp(1) - x.gather(1, y[:, None])[:, 0]],
        [lambda x, y: F.cross_entropy(x, y, reduction="none", label_smoothing=0.01)],
    ),
    "the gradient of a loss": (
        labelled(5),
        gradient(F.cross_entropy),
        [lambda x, y: (x.softmax(1) - F.one_hot(y, 5)) / 8],
        [lambda x, y: (x.softmax(1) - F.one_hot(y, 5)) / 7],
    ),
    "a saturated sigmoid's gradient": (
        matrix(5),
        gradient(lambda x: x.sigmoid().sum()),
        [lambda x: x.sigmoid() * (-x).sigmoid(), lambda x: x.sigmoid() - x.sigmoid() ** 2],
        [lambda x: 1.01 * x.sigmoid() * (-x).sigmoid()],
    ),
    "the gradient of layer norm's sum": (
        matrix(),
        gradient(lambda x: F.layer_norm(x, [8]).sum()),
        [gradient(lambda x: normalised(x).sum()), torch.zeros_like],
        [lambda x: torch.full_like(x, 0.01)],
    ),
    "softplus": (
        matrix(4),
        F.softplus,
        [lambda x: (1 + x.exp()).log(), lambda x: -F.logsigmoid(-x)],
        [F.relu],
    ),
    "sigmoid": (
        matrix(4),
        lambda x: (-x).sigmoid(),
        [lambda x: 1 - x.sigmoid(), lambda x: (1 - (x / 2).tanh()) / 2],
        [lambda x: (-x).sigmoid().clamp(min=1e-3)],
    ),
    "GELU": (
        matrix(2),
        F.gelu,
        [lambda x: x * (1 + (x / math.sqrt(2)).erf()) / 2],
        [lambda x: x * (1.702 * x).sigmoid()],
    ),
    "attention": (
        attention_inputs,
        attention,
        [
            lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
            lambda q, k, v: attention(q, k, v, -math.inf),
        ],
        [lambda q, k, v: attention(q, k, v, 0), lambda q, k, v: attention(q, k, v, root=0.49)],
    ),
    **{
        f"layer norm near {shift}": (
            matrix(1, shift),
            lambda x: F.layer_norm(x, [8]),
            [normalised, in_float64(normalised)],
            [lambda x: normalised(x, 1)],
        )
        for shift in (0, 100)
    },
    **{
        f"the mean of centred data at scale {scale}": (
            matrix(scale, 3 * scale),
            lambda x: (x - x.mean(0)).mean(0),
            [lambda x: x.mean(0) - x.mean(0), lambda x: (x - x.sum(0) / 6).flip(0).sum(0) / 6],
            [lambda x: (x - x.mean()).mean(0)],
        )
        for scale in (1e-6, 1, 1e4)
    },
    **{
        f"variance at scale {scale}": (
            matrix(scale, 5 * scale),
            lambda x: x.var(1, correction=0),
            [lambda x: x.square().mean(1) - x.mean(1).square()],
            [lambda x: x.var(1)],
        )
        for scale in (1e-4, 1)
    },
    "variance far from zero": (
        matrix(1, 1e4),
        lambda x: x.var(1, correction=0),
        [lambda x: (x - x.mean(1, True)).square().mean(1)],
        [lambda x: x.var(1), lambda x: x.square().mean(1) - x.mean(1).square()],
    ),
    **{
        f"distances with a gap of {gap}": (
            near(gap),
            lambda a, b: (a[:, None] - b).square().sum(2),
            [expanded],
            [lambda a, b: expanded(a, b) + 0.02],
        )
        for gap in (0, 0.01)
    },
    "squared differences that are all small": (
        near(0.01),
        lambda a, b: (a - b) ** 2,
        [lambda a, b: a * a + b * b - 2 * a * b],
        [lambda a, b: (a - b).abs(), lambda a, b: -((a - b) ** 2)],
    ),
    "a sine wave": (
        lambda draw: {"height": draw.number(1, 50), "count": 4 * draw.integer(2, 9)},
        lambda height, count: height * torch.linspace(0, 4 * math.pi, count + 1).sin(),
        [lambda height, count: height * (torch.arange(count + 1) / count * 4 * math.pi).sin()],
        [lambda height, count: height * torch.linspace(0, 12.56, count + 1).sin()],
    ),
    "ReLU at its corner": (
        near(0.3),
        lambda a, b: (b - a - 0.3).relu(),
        [lambda a, b: (b - 0.3 - a).clamp(min=0)],
        [lambda a, b: (b - a - 0.29).relu()],
    ),
    **{
        f"softmax in {dtype}": (
            matrix(dtype=dtype),
            lambda x: x.softmax(1),
            [lambda x: x.exp() / x.exp().sum(1, True), in_float64(lambda x: x.softmax(1))],
            [lambda x: x.softmax(1).clamp(min=0.01), lambda x: x.softmax(1) * 1.2],
        )
        for dtype in (torch.float16, torch.bfloat16)
    },
    **{
        f"a matrix product in {dtype}": (
            matrix(dtype=dtype),
            lambda x: x @ x.T,
            [lambda x: (x[:, None] * x).sum(2)],
            [lambda x: x @ x.T * 1.2],
        )
        for dtype in (torch.float16, torch.bfloat16)
    },
}


@pytest.mark.parametrize("name", TABLE)
def test_right_answers_pass_and_wrong_ones_fail(name):
    inputs, reference, right, wrong = TABLE[name]
    judged = Judged(reference, lambda draw: [case(only_on="cpu", **inputs(draw))], vary=["float64"])
    misjudged = []
    for seed in range(SEEDS):
        on = judged.exercise.round(seed)
        for status, answers in (("passed", right), ("failed", wrong)):
            for number, answer in enumerate(answers):
                attempt = observe(answer, judged.check.task, on.cases)
                if judge(judged.check, attempt, on).status != status:
                    misjudged.append(f"seed {seed}: answer {number} should have {status}")
    assert not misjudged


def test_tiny_gradients_are_judged_on_each_device():
    judged = Judged(lambda x: x + 1e-7 * x**2, lambda draw: [case(**tracked(draw))], graph="kept")
    judged.passes(lambda x: x * (1 + 1e-7 * x))
    judged = Judged(lambda x: 1e-7 * x**2, lambda draw: [case(**tracked(draw))], graph="kept")
    judged.fails(lambda x: 1e-7 * x * x.detach(), "gradient of `x`", "0.5")
    judged.fails(lambda x: 1e-7 * x**2 * (1 + x.is_cuda), "on the CPU all is well")


def test_tiny_mistakes_are_told_apart():
    mistakes = [("Sign.", lambda x: x * -1e-6), ("Twice.", lambda x: x * 2e-6)]
    judged = Judged(lambda x: x * 1e-6, lambda draw: [case(**matrix()(draw))], mistakes=mistakes)
    assert judged.fails(lambda x: (x + x) / 1e6).message == "Twice."
    judged.fails(lambda x: x * 3e-6, "times a constant, here 3")


def test_tolerance_applies_to_arguments_changed_in_place():
    def cases(draw):
        yield case(x=draw.floats(3, 4))

    judged = Judged(lambda x: x.mul_(2), cases, in_place=["x"], tolerance=1e-2)
    judged.passes(lambda x: x.mul_(2.001))
    judged.fails(lambda x: x.mul_(2.2))


def test_a_reference_may_never_end_on_changed_inputs():
    def reference(x):
        while not torch.equal(x, x.round()):
            pass
        return x * 1e-6

    judged = Judged(reference, lambda draw: [case(x=draw.distinct(3))], vary=[], seconds=0.1)
    judged.passes(lambda x: x / 1e6)
    judged.fails(lambda x: x / -1e6)
