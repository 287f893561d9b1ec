"""Rules hold through aliases and helpers, and are not set off by names or comments."""

import functools
import itertools
import sys
from itertools import chain

import pytest
import torch
import torch.nn.functional as F
from torch import softmax as normalise

from declaring import Judged
from tensorschool import case


def vectors(draw):
    for size in (3, 1, 9):
        yield case(a=draw.floats(size), b=draw.floats(size))


def interleave(a, b):
    return torch.stack([a, b], 1).flatten()


def with_while(a, b):
    out, i = a.new_empty(2 * len(a)), 0
    while i < len(a):
        out[2 * i], out[2 * i + 1] = a[i], b[i]
        i += 1
    return out


def recursive(a, b):
    head = torch.stack([a[0], b[0]])
    return head if len(a) == 1 else torch.cat([head, recursive(a[1:], b[1:])])


def with_a_fixed_loop(a, b):
    # for i in range(len(a)): map(...)
    loop = a.new_empty(2 * len(a))
    for start, source in enumerate((a, b)):
        loop[start::2] = source
    return loop


@pytest.mark.parametrize(
    "answer",
    [
        with_while,
        recursive,
        lambda a, b: with_while(a, b),
        lambda a, b: torch.stack([v for pair in zip(a, b, strict=True) for v in pair]),
        lambda a, b: torch.cat(list(map(torch.stack, zip(a, b, strict=True)))),
        lambda a, b: a.new_tensor(list(chain(*zip(a.tolist(), b.tolist(), strict=True)))),
        lambda a, b: torch.stack(list(itertools.chain(*torch.stack([a, b], 1)))),
        lambda a, b: functools.reduce(lambda x, y: torch.cat([x, y]), torch.stack([a, b], 1)),
    ],
)
def test_loops_are_caught(answer):
    verdict = Judged(interleave, vectors, no_loops=True).fails(answer, "no loops", "are right")
    assert verdict.line.text


@pytest.mark.parametrize(
    "answer",
    [
        with_a_fixed_loop,
        lambda a, b: torch.cat([t[:, None] for t in (a, b)], 1).flatten(),
        lambda a, b: torch.cat([a, b]) if len(a) == 1 else interleave(a, b),
        lambda a, b: torch.cat(torch.stack([a, b]).unbind(1)),
        lambda a, b: torch.vmap(lambda x, y: torch.stack([x, y]))(a, b).flatten(),
    ],
)
def test_what_does_not_grow_is_no_loop(answer):
    Judged(interleave, vectors, no_loops=True).passes(answer)


def by_hand(a, b):
    softmax = a.exp()  # not torch.softmax
    return softmax / softmax.sum()


@pytest.mark.parametrize(
    "answer",
    [
        lambda a, b: a.softmax(0),
        lambda a, b: normalise(a, 0),
        lambda a, b: F.softmax(a, 0),
        lambda a, b: torch.nn.Softmax(0)(a),
        lambda a, b: torch.special.softmax(a, 0),
        lambda a, b: getattr(torch, "soft" + "max")(a, 0),
        lambda a, b: torch.ops.aten._softmax.default(a, 0, False),
        lambda a, b: torch.distributions.Categorical(logits=a).probs,
    ],
)
def test_a_forbidden_function_in_any_spelling(answer):
    Judged(by_hand, vectors, forbid=["softmax"]).fails(answer, "uses `softmax`")


def test_the_watch_cannot_be_switched_off():
    judged = Judged(interleave, vectors, no_loops=True)
    judged.fails(lambda a, b: sys.settrace(None) or interleave(a, b), "settrace")


def test_a_forbidden_module():
    def with_optimizer(a, b):
        torch.optim.SGD([a], lr=1).step()
        return by_hand(a, b)

    judged = Judged(by_hand, vectors, forbid=["torch.optim"])
    judged.passes(by_hand)
    judged.fails(with_optimizer, "uses `torch.optim`")


def test_what_a_driver_does_is_not_held_against_the_answer():
    def drive(answer, a, b):
        return answer(lambda: [value.softmax(0) for value in a][0])

    Judged(lambda f: f(), vectors, drive, no_loops=True, forbid=["softmax"]).passes(lambda f: f())


def test_contiguous():
    judged = Judged(interleave, vectors, contiguous=True)
    judged.passes(with_a_fixed_loop)
    judged.fails(lambda a, b: interleave(a, b).repeat_interleave(2)[::2], "not contiguous")


def test_only_the_named_parts_are_random():
    def noisy(x, noise=torch.randn_like):
        return {"x": x[:3].clone(), "noise": noise(x)}

    def cases(draw):
        yield case(x=draw.floats(200_000))

    judged = Judged(noisy, cases, vary=[], random=["noise"])
    judged.passes(lambda x: noisy(x, lambda x: -torch.randn_like(x)))
    judged.fails(lambda x: noisy(x, torch.rand_like), "`noise`")
    judged.fails(lambda x: noisy(x) | {"x": x[:3].flip(0)}, "`x`")
