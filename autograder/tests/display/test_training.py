import matplotlib.pyplot as plt
import pytest
import torch

from tensorschool.display.training import ProgressBar, show_confusion, show_curves


@pytest.fixture
def figures(monkeypatch):
    shown = []
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    yield shown
    plt.close("all")


def test_the_bar_shows_its_note_and_writes_no_error(capsys):
    bar = ProgressBar("abc", "letters")
    for letter in bar:
        bar.note += letter
    printed = capsys.readouterr()
    last = printed.out.rpartition("\r")[2]
    assert "3/3" in last and "letters" in last and "abc" in last and not printed.err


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
