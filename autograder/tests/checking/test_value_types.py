"""Every type is compared by value, or else is refused."""

from collections import deque
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import torch

from declaring import Judged
from tensorschool import case
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.model import Check, Observation, Task
from tensorschool.checking.observing.capture import capture
from tensorschool.display.verdicts import picture
from tensorschool.errors import Refusal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Colour = Enum("Colour", "RED GREEN BLUE")


@dataclass
class Summary:
    count: int
    mean: torch.Tensor


def cases(draw):
    yield case(x=draw.floats(2, 3))


def huge_sparse(x, n):
    return torch.sparse_coo_tensor([[0, 5], [n, 7]], x[0, :2].cpu(), (10**5, 10**5))


# Each makes different values for n = 1 and n = 2.
MAKERS = {
    "NumPy float": lambda x, n: np.float32(x.sum().item() * n),
    "tiny NumPy float": lambda x, n: np.float32(x.abs().sum().item() * n * 1e-9),
    "NumPy int": lambda x, n: np.int64(n),
    "NumPy bool": lambda x, n: np.bool_(n - 1),
    "NumPy strings": lambda x, n: np.array(["a", str(n)]),
    "set": lambda x, n: {0, n, "a", (n, None)},
    "set of floats": lambda x, n: set((x * n).flatten().tolist()),
    "dict keys": lambda x, n: {n: 0}.keys(),
    "dict values": lambda x, n: {0: n}.values(),
    "sparse": lambda x, n: (x * n).to_sparse(),
    "sparse rows": lambda x, n: (x * n).cpu().to_sparse_csr(),
    "huge sparse": huge_sparse,
    "dataclass": lambda x, n: Summary(3, x.mean(0) * n),
    "namespace": lambda x, n: SimpleNamespace(total=x * n),
    "complex": lambda x, n: complex(1, n),
    "bytes": lambda x, n: b"ab" * 3000 + bytes([n]),
    "range": lambda x, n: range(0, 10**12, n),
    "slice": lambda x, n: slice(n, None),
    "deque": lambda x, n: deque([x, n]),
    "long string": lambda x, n: "ab" * 3000 + str(n),
    "long key": lambda x, n: {"ab" * 3000 + str(n): 0},
    "huge int": lambda x, n: 10**5000 + n,
    "fraction": lambda x, n: Fraction(n, 3),
    "enum": lambda x, n: Colour(n),
    "path": lambda x, n: PurePath(str(n)),
    "NumPy dtype": lambda x, n: np.dtype(f"i{n}"),
    "type of a key": lambda x, n: {1 if n == 1 else "1": x},
    "keys that print alike": lambda x, n: {1: n, "1": 0},
}


@pytest.mark.parametrize("name", MAKERS)
def test_compared_by_value(name):
    make = MAKERS[name]
    judged = Judged(lambda x: make(x, 1), cases)
    judged.check = msgspec.msgpack.decode(msgspec.msgpack.encode(judged.check), type=Check)
    judged.passes(lambda x: make(x, 1))
    assert "failed" in picture(judged.fails(lambda x: make(x, 2))).text


def test_equal_values_may_be_stored_differently():
    Judged(lambda x: {8, 0, 0.3}, cases).passes(lambda x: frozenset([0.1 + 0.2, 0, np.int64(8)]))
    Judged(lambda x: {3: "a"}, cases).passes(lambda x: {np.int64(3): "a"})
    judged = Judged(lambda x: torch.tensor([0.0, 3.0]).to_sparse(), cases)
    judged.passes(lambda x: torch.sparse_coo_tensor([[1, 0, 1]], [1.0, 0.0, 2.0]))


UNCOMPARABLE = {
    "a driver": lambda x: torch.nn.Linear(1, 1),
    "returns tensors": lambda x: {"inside": [Summary(1, object())]},
    "key of type": lambda x: {object(): 1},
    "smaller cases": lambda x: torch.zeros(1).expand(5_000_000),
    "20,000 items": lambda x: set(range(30_000)),
}


@pytest.mark.parametrize("advice", UNCOMPARABLE)
def test_what_cannot_be_compared_is_refused_and_never_matches(advice):
    reference = UNCOMPARABLE[advice]
    with pytest.raises(Refusal, match=advice):
        Judged(reference, cases)
    observation = Observation(capture(reference(None)))
    assert "cannot be compared" in difference(Task(""), observation, observation).fact


def test_a_known_mistake_may_return_what_cannot_be_compared():
    judged = Judged(list, cases, mistakes=[("A generator.", lambda x: (row for row in x))])
    assert judged.fails(lambda x: (x[i] for i in range(2))).message == "A generator."


def test_a_case_keeps_the_types_of_its_keys():
    table = {1: "a", "1": "b", (2, "c"): "d", None: "e", "'": "f", -0.5: "g"}
    judged = Judged(lambda given: given == table, lambda draw: [case(given=table)])
    judged.passes(lambda given: True)
    for argument in ({1, 2}, {torch.int8: 1}, object()):
        with pytest.raises(Refusal, match="plain data"):
            case(x=argument)
