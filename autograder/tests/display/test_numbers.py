import struct

import numpy as np
import pytest
import torch

from tensorschool.checking.devices import second_device
from tensorschool.display.numbers import MOST_BARS, bars, bit_fields, show_bits, show_histograms


@pytest.mark.parametrize(
    ("dtype", "widths"),
    [
        (torch.float16, [1, 5, 10]),
        (torch.bfloat16, [1, 8, 7]),
        (torch.float32, [1, 8, 23]),
        (torch.float64, [1, 11, 52]),
    ],
)
def test_a_float_is_cut_into_its_three_fields(dtype, widths):
    fields = bit_fields(torch.tensor(-6.5, dtype=dtype))
    assert [len(bits) for bits in fields.values()] == widths
    assert fields["sign"] == "1"
    assert fields["fraction"].rstrip("0") == "101"


def test_bits_agree_with_struct():
    bits = "".join(bit_fields(torch.tensor(0.1)).values())
    assert int(bits, 2).to_bytes(4) == struct.pack(">f", 0.1)


def test_negative_integers_are_in_twos_complement():
    assert bit_fields(torch.tensor(-2, dtype=torch.int8)) == {"bits": "11111110"}


@pytest.mark.parametrize(
    ("value", "reading"),
    [(-6.5, "-6.5 = -1.625 × 2^2"), (2**-15, "= 0.5 × 2^-14"), (0.0, ": 0.0"), (1e6, ": inf")],
)
def test_a_float_is_read_out(capsys, value, reading):
    show_bits(x=torch.tensor(value).half())
    assert capsys.readouterr().out.splitlines()[0].endswith(reading)


def test_each_whole_number_gets_a_bar_even_if_it_never_occurs():
    counts, labels = bars(np.array([1.0, 3.0, 3.0]))
    assert (counts.tolist(), labels) == ([1, 0, 2], ["1", "2", "3"])


def test_a_span_fixes_the_axis():
    counts, labels = bars(np.array([0.25, 0.75, 9.5]), (-1, 1))
    assert (len(counts), counts.sum(), labels) == (MOST_BARS, 2, ["-1", "0", "1"])
    assert not counts[: MOST_BARS // 2].any()


def test_histograms_take_any_tensor(capsys):
    with second_device() as device:
        show_histograms(
            tracked=torch.tensor([1.0, 3.0, torch.nan], device=device, requires_grad=True),
            constant=torch.full((2, 3), 0.5),
            flags=torch.tensor([True, False]),
            empty=torch.zeros(0),
        )
    printed = capsys.readouterr().out
    assert "tracked mean 2, std 1\n  1 █ █ 3" in printed
    assert "constant mean 0.5, std 0" in printed
    assert "flags mean 0.5, std 0.5" in printed
    assert "empty has no finite values" in printed
