"""A verdict says what the evidence shows, and nothing that it does not."""

import re

import pytest
import torch

from declaring import Judged, said
from tensorschool import case
from tensorschool.display.verdicts import picture


def cases(draw):
    yield case(x=draw.floats(3, 4))
    yield case(x=draw.floats(2, 3))
    yield case("a batch of one", x=draw.floats(1, 4))


@pytest.mark.parametrize(
    ("reference", "answer", "words"),
    [
        (lambda x: x.exp(), lambda x: x.exp().T, "is transposed"),
        (lambda x: x.T.flatten(), lambda x: x.flatten(), "in another order"),
        (lambda x: x.sum(1), lambda x: x.sum(0), "reduced over axis 0 of `x`"),
        (lambda x: x.amax(1), lambda x: x.amax(), "reduced over all axes"),
        (lambda x: x.sum(1, True), lambda x: x.sum(1), "lost an axis of size 1"),
        (lambda x: x.exp(), lambda x: x.exp().flatten(), "in another shape"),
        (lambda x: x.mean(1), lambda x: x.sum(1), "times a constant, here 4"),
        (lambda x: x.exp(), lambda x: -x.exp(), "wrong sign"),
        (lambda x: x.argsort(), lambda x: x.argsort() + 1, "too high by 1 everywhere"),
        (lambda x: x.exp(), lambda x: x.exp()[:, :-1], "axis 1 is one too short at the end"),
        (lambda x: x.exp(), lambda x: x, "just `x`"),
        (lambda x: x.abs().log(), lambda x: x.log(), "nan or inf"),
        (lambda x: x.exp(), lambda x: x.exp().squeeze(), "goes wrong with a batch of one"),
        (lambda x: x.flatten(), lambda x: x.view(-1), "goes wrong with non-contiguous input"),
        (lambda x: x.exp(), lambda x: x.exp().float(), "goes wrong with float64 input"),
    ],
)
def test_patterns(reference, answer, words):
    Judged(reference, cases).fails(answer, words)


def test_no_cause_is_invented():
    verdict = Judged(lambda x: x.exp(), cases).fails(lambda x: x.sin())
    assert said(verdict) == "Your result is wrong in 4 of 4 places."
    assert verdict.evidence.arguments["x"].shape == (1, 4)


def test_a_small_difference_is_drawn_with_enough_digits():
    verdict = Judged(lambda x: x, cases).fails(lambda x: x + 1e-5)
    marked = re.findall(r"\*(\S+)\*", picture(verdict).text)
    assert len(set(marked)) == len(marked) > 0


def test_a_known_mistake_needs_the_same_behaviour():
    mistakes = [("Rows.", lambda x: x.flatten()), ("View.", lambda x: x.T.view(-1))]
    judged = Judged(lambda x: x.T.flatten(), cases, mistakes=mistakes)
    assert judged.fails(lambda x: torch.cat(x.unbind())).message == "Rows."
    assert judged.fails(lambda x: x.flatten().cpu()).message == "Rows."
    assert judged.fails(lambda x: x.view(-1)).message == "Rows."
    assert judged.fails(lambda x: x.t().view(x.numel())).message == "View."
    assert judged.fails(lambda x: x.flip(0).flatten()).message not in ("Rows.", "View.")
    assert judged.fails(lambda x: x.T.view(7, -1)).message not in ("Rows.", "View.")


def test_an_exception_is_explained_at_the_learners_line():
    def helper(x):
        return x @ x

    def answer(x):
        print("so far so good")
        return helper(x)

    text = picture(Judged(lambda x: x @ x.T, cases).fails(answer, "matrix product")).text
    assert "return x @ x" in text and "so far so good" in text
    assert "observe" not in text


def test_torchs_own_not_implemented_error_is_a_failure():
    Judged(lambda x: x, cases).fails(lambda x: x & x, "not implemented")


def test_a_gap_in_the_device_leaves_the_cpus_verdict():
    def answer(x):
        if x.is_cuda:
            torch._check(False, lambda: "\"addmm_cuda\" not implemented for 'Long'")
        return x

    def pretending(x):
        if x.is_cuda:
            raise RuntimeError("\"addmm_cuda\" not implemented for 'Long'")
        return x

    Judged(lambda x: x, cases).fails(pretending)
    Judged(lambda x: x, cases).fails(lambda x: x * torch.Tensor([1.0], device=x.device))
    verdict = Judged(lambda x: x, cases)(answer)
    assert verdict.status == "passed"
    assert "the CPU's verdict stands" in said(verdict) and "device" not in verdict.message
