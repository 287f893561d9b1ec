"""Each kind of thing that the course asks for, with right and wrong answers."""

import msgspec
import numpy as np
import pytest
import torch
from torch import nn

from declaring import Judged, Predicted
from tensorschool import case, digits


def matrices(draw):
    yield case(x=draw.floats(3, 4))
    yield case(x=draw.floats(2, 5))
    yield case("a single row", x=draw.floats(1, 4))


def test_three_states():
    judged = Judged(lambda x: x * 2, matrices)

    def stub(x):
        raise NotImplementedError()

    assert judged(lambda x: x + x).status == "passed"
    assert judged(lambda x: x * x).status == "failed"
    assert judged(stub).status == "unattempted"


def test_dtype_shape_type_and_device():
    judged = Judged(lambda x: x + 1, matrices)
    judged.fails(lambda x: (x + 1).float(), "dtype float32", "float64 input")
    judged.fails(lambda x: (x + 1)[None], "extra axis")
    judged.fails(lambda x: (x + 1).tolist(), "a list of")
    judged.fails(lambda x: (x + 1).numpy(), "NumPy array")
    judged.fails(lambda x: (x + 1).cpu(), "is on the CPU")
    judged.fails(lambda x: x + torch.ones(x.shape), "another on the CPU")
    judged.fails(lambda x: None, "`return`")


def test_numbers_and_containers():
    judged = Judged(lambda x: {"rows": len(x), "ends": (x.min().item(), x.max())}, matrices)
    judged.passes(lambda x: {"ends": [float(x.min()), x.amax()], "rows": x.shape[0]})
    judged.fails(lambda x: {"rows": len(x), "ends": (x.min(), x.max())}, "Item 0 of `ends`")
    judged.fails(lambda x: {"rows": 1.0 * len(x)}, "Python float")
    judged.fails(lambda x: {"rows": len(x)}, "lacks the key `ends`")


def test_views_and_copies():
    view = Judged(lambda x: x.T, matrices, view_of="x")
    view.passes(lambda x: x.permute(1, 0))
    view.fails(lambda x: x.T.clone(), "is a copy")
    copy = Judged(lambda x: x.cpu().numpy().copy(), matrices, copy=True)
    copy.passes(lambda x: x.clone().numpy(force=True))
    copy.fails(lambda x: x.cpu().numpy(), "shares memory with `x`")
    copy.fails(lambda x: x.numpy().copy(), "only the CPU's memory")


def test_memory_shared_with_numpy():
    def cases(draw):
        yield case(array=draw.floats(2, 3).numpy())

    judged = Judged(torch.from_numpy, cases, view_of="array")
    judged.passes(torch.as_tensor)
    judged.fails(torch.tensor, "is a copy")
    judged.fails(lambda array: torch.from_numpy(np.ascontiguousarray(array)), "non-contiguous")


def test_in_place_or_untouched():
    def rebinding(x):
        x.data = x + 1
        return x

    in_place = Judged(lambda x: x.add_(1), matrices, in_place=["x"], returns="x")
    in_place.passes(lambda x: torch.add(x, 1, out=x))
    in_place.fails(lambda x: x + 1)
    in_place.fails(lambda x: x.add_(1).clone(), "another object")
    in_place.fails(rebinding, "new memory")
    untouched = Judged(lambda x: x + 1, matrices)
    untouched.fails(lambda x: x.add_(1), "changed its argument `x`")
    untouched.fails(lambda x: x.requires_grad_() + 1, "changed its argument `x`")


def test_gradients_and_the_graph():
    def cases(draw):
        yield case(x=draw.floats(2, 3).requires_grad_())

    kept = Judged(lambda x: x * x, cases, graph="kept")
    kept.passes(lambda x: x.square())
    kept.fails(lambda x: (x * x).detach(), "cut from the graph")
    kept.fails(lambda x: x * x.detach(), "gradient of `x`", "0.5")
    cut = Judged(lambda x: x.detach() * 2, cases, graph="cut")
    cut.passes(lambda x: (x + x).detach())
    cut.fails(lambda x: x * 2, "still attached")


@pytest.fixture(scope="module")
def sampler():
    def cases(draw):
        yield case(mean=2.0, std=3.0, count=200_000)
        yield case("one draw", mean=0.0, std=1.0, count=1)

    return Judged(lambda mean, std, count: mean + std * torch.randn(count), cases, random=True)


@pytest.mark.parametrize("seed", range(10))
def test_sound_samplers_pass(sampler, seed):
    rng = np.random.default_rng(seed)
    sampler.passes(lambda m, s, n: torch.tensor(rng.normal(m, s, n), dtype=torch.float32))


@pytest.mark.parametrize(
    ("answer", "word"),
    [
        (lambda m, s, n: m + s * 1.15 * torch.randn(n), "standard deviation"),
        (lambda m, s, n: m + s * 12**0.5 * (torch.rand(n) - 0.5), "distribution"),
        (lambda m, s, n: (m + s * torch.randn(n)).sort().values, "not independent"),
        (lambda m, s, n: m + s * torch.randn(n // 2 + n % 2).repeat(2)[:n], "not independent"),
        (lambda m, s, n: m + s * torch.randn(n, generator=torch.manual_seed(1)), "every call"),
    ],
)
def test_unsound_samplers_fail(sampler, answer, word):
    sampler.fails(answer, word)


class Small(nn.Module):
    activation = staticmethod(torch.relu)

    def __init__(self, width=4):
        super().__init__()
        self.first, self.second = nn.Linear(3, width), nn.Linear(width, 2)

    def forward(self, x):
        return self.second(self.activation(self.first(x)))


def test_modules():
    def cases(draw):
        yield case(weights=draw.weights(Small()), x=draw.floats(5, 3))

    def drive(answer, weights, x):
        return module_behaviour(answer(), weights, x)

    def variant(activation):
        return type("Variant", (Small,), {"activation": staticmethod(activation)})

    judged = Judged(Small, cases, drive)
    judged.passes(variant(lambda h: h.clamp(min=0)))
    judged.fails(variant(torch.tanh), "`output`")
    judged.fails(variant(lambda h: h.relu().detach()), "gradient of first.bias")
    judged.fails(lambda: Small(5), "`first.weight` has shape (5, 3)")
    judged.fails(nn.Identity, "no `first.weight`")


def test_training_names_the_first_step_that_departs():
    def cases(draw):
        batches = [(draw.floats(4, 3), draw.integers(0, 1, 4)) for _ in range(3)]
        yield case(weights=draw.weights(nn.Linear(3, 2)), batches=batches)

    def drive(answer, weights, batches):
        model = load_weights(nn.Linear(3, 2), weights)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        return training_steps(model, lambda x, y: answer(model, optimizer, x, y), batches)

    def careless(model, optimizer, x, y):
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    def careful(model, optimizer, x, y):
        optimizer.zero_grad()
        return careless(model, optimizer, x, y)

    def clearing_last(model, optimizer, x, y):
        loss = careless(model, optimizer, x, y)
        model.zero_grad()
        return loss

    judged = Judged(careful, cases, drive)
    judged.passes(clearing_last)
    judged.fails(careless, "`bias` in `step 2`")


def test_accuracy_on_held_out_data():
    images, labels = digits()

    def cases(draw):
        order = torch.tensor(draw.rng.permutation(len(labels)))
        x, y = images[order].flatten(1), labels[order]
        yield case(known=x[:900], labels=y[:900], new=x[900:1100], held_out=y[900:1100])

    def drive(answer, known, labels, new):
        return {"predictions": answer(known, labels, new)}

    def nearest(known, labels, new, count=900):
        return labels[torch.cdist(new, known[:count]).argmin(1)]

    judged = Judged(nearest, cases, drive, accuracy=0.95)
    judged.passes(lambda *given: nearest(*given, count=800))
    judged.fails(lambda *given: nearest(*given, count=30), "below 95%", "200 held-out")
    judged.fails(lambda known, labels, new: labels[:200] * 0, "near chance")
    judged.fails(lambda known, labels, new: labels, "not measurable")


def test_predictions():
    judged = Predicted((31, 47), mistakes=[((47, 31), "Swapped.")])
    for spelling in ([31, 47], torch.Size([31, 47]), torch.tensor([31.0, 47.0])):
        judged.passes(spelling)
    judged.fails((47, 31), "Swapped.")
    judged.fails(31, "a tuple or list")
    assert judged(...).status == "unattempted"
    assert b"\x1f\x2f" not in msgspec.msgpack.encode(judged.check)
    parts = Predicted({"a": torch.int64, "b": True})
    myths = Predicted({"a": 1, "b": 2, "c": 3}, [({"a": 0}, "Not a."), ({"b": 0}, "Not b.")])
    assert myths({"a": 0, "b": 0, "c": 9}).message == "For `a`: Not a. For `b`: Not b."
    assert myths({"a": 5, "b": 0, "c": 3}).message == "Not b."
    parts.passes({"a": "int64", "b": True})
    parts.fails({"a": torch.int32, "b": True}, "`a` is not what happens", "The rest is right")
    parts.fails({"a": torch.int64, "b": ...}, "`b` is still")


def test_any_sound_formula_passes():
    def cases(draw):
        a = draw.floats(4, 6)
        yield case(a=a, b=a + 0.01)

    judged = Judged(lambda a, b: (a[:, None] - b).square().sum(2), cases)
    judged.passes(lambda a, b: a.square().sum(1, True) + b.square().sum(1) - 2 * a @ b.T)
    judged.fails(lambda a, b: (a[:, None] - b).square().sum(2) * 1.001)
