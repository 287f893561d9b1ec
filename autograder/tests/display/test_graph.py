"""The picture of autograd's graph shows what torch recorded, and leaves it as it was."""

from itertools import combinations
from xml.etree import ElementTree

import pytest
import torch

from tensorschool.display.graph import MOST_NODES, graph_picture, show_graph


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


def shapes(picture, tag):
    return list(ElementTree.fromstring(picture.html).iter(tag))


def test_names_values_and_gradients_sit_on_their_nodes(capsys):
    x = leaf(1.0, 2.0)
    y = x + 1
    y.retain_grad()
    total = y.sum()
    total.backward()
    show_graph(x=x, y=y, total=total, fixed=torch.ones(2, 3))
    assert capsys.readouterr().out.splitlines() == [
        "AccumulateGrad | x: [1, 2] | grad: [1, 1]",
        "AddBackward0 | y: [2, 3] | grad: [1, 1] -> AccumulateGrad",
        "SumBackward0 | total: 5 -> AddBackward0",
        "not tracked | fixed: shape (2, 3)",
    ]


def test_a_tensor_used_twice_has_one_box_and_two_separate_arrows():
    x = leaf(3.0)
    picture = graph_picture({"square": x * x})
    assert len(shapes(picture, "rect")) == 2
    assert len({path.get("d") for path in shapes(picture, "path")}) == 2


def test_saved_tensors_are_followed_to_their_fate():
    freed, overwritten = leaf(1.0).sin(), leaf(1.0).exp()
    assert "saved: input" in graph_picture({"y": freed}).text
    assert "saved: result" in graph_picture({"y": overwritten}).text
    freed.backward()
    overwritten += 1
    assert "saved: freed" in graph_picture({"y": freed}).text
    assert "saved: overwritten" in graph_picture({"y": overwritten}).text


@pytest.mark.filterwarnings("error")
def test_drawing_disturbs_nothing():
    x = leaf(3.0)
    y = x * x
    graph_picture({"x": x, "y": y})
    assert x.grad is None
    y.backward()
    assert x.grad.tolist() == [6.0]


def test_boxes_keep_apart_and_inside_the_picture():
    x, w = leaf(1.0, 2.0), leaf(3.0, 4.0)
    picture = graph_picture({"y": (x * w).exp().sum() + x[[0, 0]].sum() * w.max(), "x": x})
    left, top, width, height = map(float, shapes(picture, "svg")[0].get("viewBox").split())
    keys = "x", "y", "width", "height"
    boxes = [[float(rect.get(key)) for key in keys] for rect in shapes(picture, "rect")]
    assert len(boxes) == 10
    for x0, y0, w0, h0 in boxes:
        assert left <= x0 <= left + width - w0 and top <= y0 <= top + height - h0
    for (x0, y0, w0, h0), (x1, y1, w1, h1) in combinations(boxes, 2):
        assert x0 + w0 < x1 or x1 + w1 < x0 or y0 + h0 < y1 or y1 + h1 < y0


def test_a_long_history_is_cut_short_and_says_so():
    y = leaf(1.0)
    for _ in range(2000):
        y = y + 1
    picture = graph_picture({"y": y})
    assert len(shapes(picture, "rect")) == MOST_NODES
    assert "Only the nearest" in picture.text


def test_names_are_escaped():
    picture = graph_picture({"<b>": leaf(1.0)})
    assert "<b>: [1]" in [text.text for text in shapes(picture, "text")]
