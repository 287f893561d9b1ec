"""A sampler whose statistics are too exact fails, unless the reference is exact in the same way."""

import numpy as np
import pytest
import torch

from declaring import Judged
from tensorschool import case


def cases(draw):
    yield case(n=20_000)


def shuffled(values):
    return values[torch.randperm(len(values))]


def grid(n, jitter=0.5):
    return shuffled(((torch.arange(n) + jitter) / n).clamp(1e-6, 1 - 1e-6))


def changed(change):
    return lambda n: change(torch.randn(n))


@pytest.mark.parametrize(
    ("answer", "statistic"),
    [
        (changed(lambda z: z - z.mean()), "mean"),
        (changed(lambda z: z / z.std()), "standard deviation"),
        (changed(lambda z: z - z.median()), "number of values below the median"),
        (changed(lambda z: shuffled(torch.cat([z[::2], -z[::2]]))), "mean"),
        (lambda n: torch.special.ndtri(grid(n)), "mean"),
        (lambda n: torch.special.ndtri(grid(n, torch.rand(n))), "mean"),
    ],
)
def test_too_exact_to_be_random(answer, statistic):
    Judged(torch.randn, cases, random=True).fails(answer, f"same {statistic} on every call")


def test_an_exact_number_of_heads_is_not_independent():
    judged = Judged(lambda n: torch.rand(n) < 0.3, cases, random=True)
    judged.fails(lambda n: torch.randperm(n) < 0.3 * n, "every call")


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        (lambda n: torch.randperm(n), lambda n: torch.rand(n).argsort()),
        (changed(lambda z: z - z.mean()), changed(lambda z: (z - z.double().mean()).float())),
        (lambda n: torch.randperm(n) < n // 3, lambda n: torch.rand(n).argsort() < n // 3),
    ],
)
def test_the_reference_may_be_exact_itself(reference, answer):
    Judged(reference, cases, random=True).passes(answer)


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, n: rng.uniform(size=n),
        lambda rng, n: rng.integers(2, size=n),
        lambda rng, n: rng.uniform(size=n) < 1 / n,
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.normal(1000, 0.01, n),
        lambda rng, n: rng.normal(size=n) * np.arange(n),
    ],
)
def test_sound_samplers_pass(sample):
    rng = np.random.default_rng(0)
    judged = Judged(lambda n: sample(rng, n), cases, random=True)
    for _ in range(10):
        judged.passes(lambda n: sample(rng, n))
