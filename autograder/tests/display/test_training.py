import itertools
from types import SimpleNamespace

import IPython
import IPython.display
import matplotlib.pyplot as plt
import pytest
import torch

from tensorschool.display import training
from tensorschool.display.training import ProgressBar, show_confusion, show_curves


@pytest.fixture
def figures(monkeypatch):
    shown = []
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    yield shown
    plt.close("all")


@pytest.fixture
def frames(monkeypatch):
    """Every picture that a notebook's one output would hold, in turn."""
    drawn = []

    def display(picture, display_id):
        drawn.append(picture)
        return SimpleNamespace(update=drawn.append)

    monkeypatch.setattr(IPython, "get_ipython", lambda: True)
    monkeypatch.setattr(IPython.display, "display", display)
    return drawn


def test_outside_a_notebook_the_bar_prints_one_line(capsys):
    bar = ProgressBar("abc", "letters")
    for letter in bar:
        bar.note += letter
    printed = capsys.readouterr()
    assert printed.out.startswith("3/3 letters") and printed.out.endswith(" abc\n")
    assert printed.out.count("\n") == 1 and not printed.err


def test_a_slow_loop_is_redrawn_after_each_item(frames, monkeypatch):
    monkeypatch.setattr(training, "monotonic", itertools.count().__next__)
    bar = ProgressBar(range(2))
    bar.note = "<b>"
    assert list(bar) == [0, 1]
    assert [frame.text[:3] for frame in frames] == ["0/2", "1/2", "2/2", "2/2"]
    assert "width:50%" in frames[1].html and "<b>" not in frames[1].html


def test_a_fast_loop_does_not_flood_the_notebook(frames, monkeypatch):
    monkeypatch.setattr(training, "monotonic", lambda: 0)
    list(ProgressBar(range(500)))
    assert [frame.text.split()[0] for frame in frames] == ["0/500", "500/500"]


def test_the_bar_stops_where_the_loop_did(frames):
    for epoch in ProgressBar(range(9)):
        if epoch == 4:
            break
    assert frames[-1].text.startswith("4/9")
    assert list(ProgressBar([])) == []


def test_curves_count_from_one_and_differ_without_colour(figures):
    tracked = torch.tensor(0.5, requires_grad=True)
    show_curves("epoch", loss={"a": [2.0, tracked], "b": [3.0]}, accuracy={"a": [0.1]})
    loss, accuracy = figures[0].axes
    assert [loss.get_xlabel(), accuracy.get_ylabel()] == ["epoch", "accuracy"]
    assert loss.lines[0].get_xydata().tolist() == [[1, 2], [2, 0.5]]
    assert loss.lines[0].get_linestyle() != loss.lines[1].get_linestyle()
    assert [text.get_text() for text in loss.get_legend().texts] == ["a", "b"]


def test_confusion_has_true_rows_counts_repeats_and_frames_mistakes(figures):
    show_confusion(torch.tensor([0, 0, 0, 2]), torch.tensor([1, 1, 0, 2]), classes=3)
    (axes,) = figures[0].axes
    assert axes.images[0].get_array().tolist() == [[1, 2, 0], [0, 0, 0], [0, 0, 1]]
    framed = [
        (text.get_position(), text.get_text()) for text in axes.texts if text.get_bbox_patch()
    ]
    assert framed == [((1, 0), "2")]


def test_confusion_refuses_logits():
    with pytest.raises(ValueError, match=r"\(4,\) and \(4, 10\)"):
        show_confusion(torch.zeros(4, dtype=torch.int64), torch.zeros(4, 10))
