"""No return value breaks judging, sending or drawing."""

from functools import cache

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from declaring import Judged, Predicted
from tensorschool import case, show, show_memory
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Attempt
from tensorschool.checking.observing.capture import capture
from tensorschool.checking.observing.observe import observe
from tensorschool.display.drawing import draw
from tensorschool.display.verdicts import picture

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Hostile(list):
    def __repr__(self):
        raise RuntimeError

    __len__ = __eq__ = __iter__ = __repr__


def endless():
    loop = []
    loop.append(loop)
    return loop


shapes = st.one_of(
    st.just((2, 3)), npst.array_shapes(min_dims=0, max_dims=6, min_side=0, max_side=3)
)
dtypes = st.sampled_from(["bool", "uint8", "int64", "float16", "float32", "float64", "complex64"])
tensors = npst.arrays(dtypes, shapes).map(torch.tensor)
oddities = [
    Hostile,
    endless,
    object,
    lambda: torch.ones(2, 3, device="meta"),
    lambda: torch.ones(2, 3).to_sparse(),
    lambda: torch.ones(2, 3, dtype=torch.bfloat16),
    lambda: torch.ones(2, 3).to(torch.float8_e4m3fn),
    lambda: torch.ones(2, 3, dtype=torch.complex64).conj(),
    lambda: torch.ones(1).expand(10**6, 10**6),
    lambda: torch.ones(300, 400),
    lambda: torch.ones((1,) * 40),
    lambda: torch.ones((1,) * 70),
    lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]),
    lambda: torch.nn.Linear(1, 1),
    lambda: (n for n in range(3)),
    lambda: np.ma.masked_all((2, 3)),
    lambda: np.float32(1),
    lambda: 10**5000,
    lambda: "<script>\ud800",
    lambda: {"<script>": ...},
]
leaves = st.one_of(
    tensors,
    npst.arrays(npst.scalar_dtypes(), shapes),
    st.none() | st.integers() | st.floats() | st.text() | st.binary() | st.complex_numbers(),
    st.sampled_from(oddities).map(lambda make: make()),
)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=4,
)


@cache
def judges():
    def cases(draw):
        yield case(x=draw.floats(2, 3))

    return [
        Judged(lambda x: x + 1, cases, vary=[]),
        Judged(lambda x: [x.argsort(), 1.5], cases, vary=[], copy=True),
        Judged(lambda x: torch.rand_like(x), cases, vary=[], random=True),
        Predicted((1, 2)),
    ]


def survives(value):
    for judged in judges():
        task = judged.check.task
        attempt = observe(
            value if task.prediction else lambda x: value, task, judged.check.visible.cases
        )
        sent = msgspec.msgpack.decode(msgspec.msgpack.encode(attempt), type=Attempt)
        shown = picture(judge(judged.check, sent))
        assert "<script" not in shown.html and len(shown.html) < 300_000
        assert shown.text.encode()


@settings(max_examples=300)
@given(values)
def test_any_value(value):
    survives(value)


@pytest.mark.parametrize("make", oddities)
def test_each_oddity(make):
    survives(make())


def test_a_difference_deep_in_a_large_tensor_is_brought_into_view():
    tensor, marks = torch.zeros(9, 50, 60), np.zeros((9, 50, 60), bool)
    tensor[8, 40, 45], marks[8, 40, 45] = 7, True
    text = draw("x", capture(tensor), marks).text
    assert "[8]" in text and "*7*" in text and "and 3 more grids" in text


def test_lesson_pictures_have_a_text_form(capsys):
    x = torch.arange(6).reshape(2, 3)
    show(x=x, mark=x > 4)
    show_memory(x=x, column=x[:, 1])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["x (2, 3) int64", "0 1 2", "3 4 *5*"]
    assert lines[-2:] == ["the same memory as x (6,) int64", "0 *1* 2 3 *4* 5"]
