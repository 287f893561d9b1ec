from itertools import product

import pytest
import torch

from tensorschool.display.broadcasting import show_broadcast, show_reduction, show_shapes


def words(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.strip().splitlines()]


def test_broadcast_tells_stored_values_from_those_read_again(capsys):
    show_broadcast(torch.tensor([[10], [20]]), "-", torch.tensor([1, 2, 3]))
    assert words(capsys) == [
        *["(2, 1) read as (2, 3)", "10 (10) (10)", "20 (20) (20)", "-"],
        *["(3,) read as (2, 3)", "1 2 3", "(1) (2) (3)", "→"],
        *["(2, 3)", "9 8 7", "19 18 17"],
    ]


def test_a_tensor_without_axes_is_one_stored_value(capsys):
    show_broadcast(torch.tensor([1, 5]), "<", torch.tensor(3))
    assert words(capsys) == [
        "(2,)",
        "1 5",
        "<",
        "() read as (2,)",
        "3 (3)",
        "→",
        "(2,)",
        "True False",
    ]


def test_shapes_are_padded_on_the_left(capsys):
    show_shapes((5, 2, 4, 1), (3, 1, 1))
    assert words(capsys) == ["(5, 2, 4, 1) 5 2 4 1", "(3, 1, 1) (1) 3 1 1", "no result 5 clash 4 1"]


def test_shapes_follow_the_rule_that_torch_follows(capsys):
    shapes = [shape for rank in range(3) for shape in product([0, 1, 2], repeat=rank)]
    for one, other in product(shapes, repeat=2):
        show_shapes(one, other)
        drawn = words(capsys)[-1]
        try:
            expected = torch.broadcast_shapes(one, other)
        except RuntimeError:
            assert drawn.startswith("no result")
        else:
            assert drawn.split() == ["result", *map(str, expected)]


def test_each_strip_points_at_its_own_result(capsys):
    show_reduction(torch.tensor([[1, 2, 3], [4, 5, 6]]), "sum")
    assert words(capsys) == [
        *["sum(dim=0): (2, 3) becomes (3,)", "1 2 3", "4 5 6", "↓ ↓ ↓", "5 7 9"],
        *["sum(dim=1): (2, 3) becomes (2,)", "1 2 3 → 6", "4 5 6 → 15"],
    ]


@pytest.mark.parametrize("shape", [(2, 3, 4), (0, 3)])
def test_what_is_no_grid_is_refused(shape):
    with pytest.raises(ValueError, match="Cannot draw"):
        show_broadcast(torch.ones(shape), "+", torch.ones(1))
    with pytest.raises(ValueError, match="Cannot draw"):
        show_reduction(torch.ones(shape), "sum")
