"""The traces of gather and scatter say what torch does."""

import pytest
import torch

from tensorschool.display.indexing import show_gather, show_scatter
from tensorschool.display.picture import Picture

X = torch.tensor([[10, 11, 12], [20, 21, 22]])
INDEX = torch.tensor([[1, 0], [0, 1]])


@pytest.fixture
def shown(monkeypatch):
    pictures = []
    monkeypatch.setattr(Picture, "show", lambda picture: pictures.append(picture))
    return pictures


def run(picture, **names):
    """Runs the statements of a trace as Python."""
    exec("\n".join(line for line in picture.text.splitlines() if line.startswith("out")), names)
    return names["out"]


@pytest.mark.parametrize("dim", [0, 1, -1, -2])
def test_the_statements_of_a_gather_reproduce_it(shown, dim):
    show_gather(X, dim, INDEX)
    assert torch.equal(run(shown[0], x=X, out=torch.zeros_like(INDEX)), X.gather(dim, INDEX))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("src", [X, 7])
def test_the_statements_of_a_scatter_reproduce_it(shown, dim, src):
    out = torch.zeros(3, 4, dtype=torch.int64)
    show_scatter(out, dim, INDEX, src)
    assert not out.any()
    assert torch.equal(run(shown[0], src=src, out=out.clone()), out.scatter(dim, INDEX, src))


def test_a_gather_fills_its_result_in_turn_and_outlines_what_is_in_reach(shown):
    show_gather(X, 1, INDEX)
    assert shown[0].text.splitlines()[4:8] == [
        "out[0, 1] = x[0, 0]",
        "  index: 1 *0* / 0 1",
        "  x: *10* 11 12 / 20 21 22",
        "  out: 11 *10* / · ·",
    ]
    assert shown[0].html.count("dashed") == 4 * 2  # the rest of one row, at each step


def test_adding_accumulates_at_a_repeated_target(shown):
    show_scatter(torch.ones(3), 0, torch.tensor([2, 2]), torch.tensor([4.0, 0.5]), add=True)
    assert "out[2] += src[1]" in shown[0].text
    assert shown[0].text.endswith("out: 1 1 *5.5*")


def test_what_torch_refuses_is_not_drawn():
    with pytest.raises(RuntimeError):
        show_gather(X, 0, INDEX + 1)
    with pytest.raises(RuntimeError):
        show_scatter(X, 0, INDEX, X[:1])


def test_a_long_trace_is_refused():
    with pytest.raises(ValueError, match="elements"):
        show_gather(X, 1, INDEX.repeat(1, 4))
