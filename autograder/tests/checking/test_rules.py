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


def summed(x, dims):
    return x.sum(dims, keepdim=True)


def with_dims(draw):
    for sizes, dims in [((3, 2, 4, 2), [0]), ((4, 3, 2, 5), [0, -1]), ((9, 2, 2, 3), [2, 0, 1, 3])]:
        yield case(x=draw.floats(*sizes), dims=dims)
    yield case(x=draw.floats(2, 2, 2, 2), dims=[0, 1, 2])


def over_dims(x, dims):
    for d in dims:
        for other in dims:
            assert other == d or other % x.dim() != d % x.dim()
        x = x.sum(d, keepdim=True)
    return x


def recursing_over_dims(x, dims):
    return recursing_over_dims(x.sum(dims[0], keepdim=True), dims[1:]) if dims else x


@pytest.mark.parametrize(
    "answer",
    [
        over_dims,
        recursing_over_dims,
        lambda x, dims: summed(x, tuple(d % x.dim() for d in sorted(dims))),
        lambda x, dims: summed(x, [d for d in range(x.dim()) if d in dims or d - x.dim() in dims]),
        lambda x, dims: functools.reduce(lambda t, d: t.sum(d, keepdim=True), dims, x),
    ],
)
def test_a_loop_over_dims_is_no_loop(answer):
    Judged(summed, with_dims, no_loops=True).passes(answer)


def test_a_loop_over_rows_is_caught_beside_dims():
    def answer(x, dims):
        return over_dims(torch.stack([x[i] for i in range(len(x))]), dims)

    Judged(summed, with_dims, no_loops=True).fails(answer, "no loops")


def test_a_long_argument_of_fixed_length_excuses_no_loop():
    def cases(draw):
        return [case(a=draw.floats(n), table=list(range(20))) for n in (3, 1, 9)]

    judged = Judged(lambda a, table: a * 2, cases, no_loops=True)
    judged.fails(lambda a, table: torch.stack([a[i] * 2 for i in range(len(a))]), "no loops")


def test_a_loop_over_a_list_counts_only_if_the_list_is_a_size():
    def scaled(x, factors):
        return x * x.new_tensor(factors).prod()

    def answer(x, factors):
        for factor in factors:
            x = x * factor
        return x

    def cases(sizes):
        pairs = list(zip(sizes, (3, 1, 9), strict=True))
        return lambda draw: [case(x=draw.floats(n), factors=[1.5] * k) for n, k in pairs]

    Judged(scaled, cases((4, 9, 2)), no_loops=True).passes(answer)
    Judged(scaled, cases((3, 1, 9)), no_loops=True).fails(answer, "no loops")


@pytest.mark.parametrize("size", [lambda n: n, lambda n: [n, 2]])
def test_a_loop_over_a_given_size_is_caught(size):
    def count(n):
        return n[0] if isinstance(n, list) else n

    def cases(draw):
        return [case(n=size(n)) for n in (3, 1, 9)]

    judged = Judged(lambda n: torch.arange(count(n)).sum(), cases, no_loops=True)
    judged.fails(lambda n: torch.tensor([i + 0 for i in range(count(n))]).sum(), "no loops")


@pytest.mark.parametrize(
    ("name", "innocent", "guilty"),
    [
        ("int", lambda a: int(a[0]), lambda a: a.int()),
        ("float", lambda a: float(a[0]), lambda a: a.float()),
        ("bool", lambda a: bool(a[0]), lambda a: a.bool()),
        ("complex", lambda a: complex(a[0]), lambda a: torch.complex(a, a)),
        ("item", lambda a: a[0], lambda a: float(a[0])),
        ("abs", lambda a: abs(len(a)), lambda a: abs(a)),
        ("size", lambda a: len(a), lambda a: a.size()),
        ("sum", lambda a: sum(a), lambda a: a.sum()),
        ("max", lambda a: max(a), lambda a: a.max()),
        ("unbind", lambda a: [*a], lambda a: a.unbind()),
        ("matmul", lambda a: a * a, lambda a: a @ a),
        ("mul", lambda a: 2 * len(a), lambda a: a.clone().__imul__(2)),
        ("sub", lambda a: -a, lambda a: 1 - a),
        ("div", lambda a: a // 2, lambda a: 2 / a),
        ("pow", lambda a: a * a, lambda a: 2**a),
        ("rand", lambda a: (a > 0) & (a > 1), lambda a: torch.rand(2)),
        ("cat", lambda a: torch.stack([a]), lambda a: torch.concatenate([a])),
        ("clamp", lambda a: a.relu(), lambda a: a.clip(0)),
    ],
)
def test_which_python_spellings_are_the_forbidden_function(name, innocent, guilty):
    judged = Judged(interleave, vectors, forbid=[name])
    judged.passes(lambda a, b: [innocent(a), interleave(a, b)][1])
    judged.fails(lambda a, b: [guilty(a), interleave(a, b)][1], f"uses `{name}`")


def test_a_lazy_layer_is_judged_by_the_shape_that_it_takes():
    def cases(draw):
        yield case(weights=draw.weights(torch.nn.Linear(3, 2)), x=draw.floats(4, 3))

    def drive(answer, weights, x):
        return module_behaviour(answer(), weights, x)

    judged = Judged(lambda: torch.nn.Linear(3, 2), cases, drive)
    judged.passes(lambda: torch.nn.LazyLinear(2))
    judged.fails(lambda: torch.nn.LazyLinear(5), "`weight` has shape (5, 3)")
