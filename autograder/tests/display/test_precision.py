"""The pictures of the low-precision lesson draw the numbers that they are given."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

from tensorschool.checking.devices import second_device
from tensorschool.display.precision import show_convergence, show_gradients, show_maps


@pytest.fixture(autouse=True)
def kept_open(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    yield
    plt.close("all")


def test_convergence_is_the_median_run_in_a_band_of_all_runs():
    runs = torch.tensor([[9.0, 1.0], [4.0, 2.0], [5.0, 6.0]])
    with second_device() as device:
        show_convergence({"fc": {"2 bits": runs.to(device), "exact": torch.tensor([3.0, 0.5])}})
    (axes,) = plt.gcf().axes
    rounded, exact = axes.lines
    assert rounded.get_xydata().tolist() == [[1, 5], [2, 2]]
    assert exact.get_ydata().tolist() == [3, 0.5]
    assert rounded.get_linestyle() != exact.get_linestyle()
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 4, 6, 9}


@pytest.mark.parametrize("scale", [1, 2**-30])
def test_histograms_count_non_zero_magnitudes_relative_to_the_largest(scale):
    gradient = torch.tensor([0, 0, -1, 0.02, -0.02, 1e-9]) * scale
    show_gradients({"fc": {"early": gradient}}, widths=[2, 4])
    (axes,) = plt.gcf().axes
    shares, edges, _ = axes.patches[0].get_data()
    assert [shares[0], shares[np.searchsorted(edges, 0.02) - 1], shares[-1]] == [25, 50, 25]
    assert [line.get_xdata()[0] for line in axes.lines] == [1 / 2, 1 / 14]


def test_a_gradient_of_zeros_has_an_empty_histogram():
    show_gradients({"fc": {"dead": torch.zeros(3)}}, widths=[])
    assert not plt.gcf().axes[0].patches[0].get_data().values.any()


def test_a_map_groups_its_points_by_label():
    points = np.array([[0.0, 1], [2, 3], [4, 5]])
    show_maps({"one": points, "other": -points}, torch.tensor([7, 1, 7]))
    one, other = plt.gcf().axes
    assert [c.get_offsets().tolist() for c in one.collections] == [[[2, 3]], [[0, 1], [4, 5]]]
    assert other.collections[0].get_offsets().tolist() == [[-2, -3]]
