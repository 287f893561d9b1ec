"""One table of device rules, run against CUDA where there is one and the simulator everywhere."""

import copy
import io
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

from declaring import Judged, said
from tensorschool import case
from tensorschool.checking.devices import for_checks
from tensorschool.checking.devices.backends import Cuda
from tensorschool.checking.devices.simulated_tensors import SIMULATED
from tensorschool.checking.devices.simulator import simulation
from tensorschool.checking.judging.exceptions import is_device_gap
from tensorschool.checking.model import Failure

# `d` is on the device and `c` on the CPU; `di` and `ci` are indices.
RULES = {
    "device": [
        "d + d",
        "d + 1",
        "d * torch.tensor(2.0)",
        "torch.tensor(2.0) * d",
        "d.T",
        "d[ci]",
        "d[di]",
        "d[c > 0]",
        "d.max(0).values",
        "d.unbind()[1]",
        "d.clone().copy_(c)",
        "d.view_as(c)",
        "d.new_zeros(2)",
        "d.new_tensor([1, 2])",
        "d.double()",
        "d.to(torch.float64)",
        "c.to(device)",
        "c.to(device=device, dtype=torch.float64)",
        "c.to(str(device))",
        "c.to(device.type)",
        "c.to(d)",
        "c.type_as(d)",
        "c.cuda()",
        "c.type(d.type())",
        "d.type(torch.int64)",
        "d if torch.device('cuda') != d.device == torch.device('cuda', 0) else c",
        "d if isinstance(d.device, torch.device) else c",
        "c.pin_memory().to(device, non_blocking=True)",
        "torch.ones_like(d)",
        "torch.ones_like(c, device=d.device)",
        "torch.arange(3, device=d.device)",
        "torch.eye(3, device=torch.device(device))",
        "torch.tensor([1, 2], device=device)",
        "torch.as_tensor(np.ones(2), device=device)",
        "torch.as_tensor(d)",
        "torch.where(d > 0, d, 0)",
        "torch.cat([d, d])",
        "torch.rand(2, device=device, generator=torch.Generator(device=device))",
        "torch.func.grad(lambda x: (x * d).sum())(d)",
        "torch.vmap(torch.dot)(d, d)",
        "torch.autograd.grad((d.requires_grad_() * d).sum(), d)[0]",
        "nn.Parameter(d)",
        "nn.Linear(3, 2).to(device)(d)",
        "nn.Linear(3, 2, device=device).weight",
        "nn.LazyLinear(2).to(device)(d)",
        "nn.BatchNorm1d(3).cuda().running_mean",
        "copy.deepcopy(nn.Linear(3, 2).to(device)).weight",
        "d if 'cuda' in str(d.device) and str(d.device).startswith('cuda') else c",
        "d if f'{d.device} {d.device.type}' == 'cuda:0 cuda' and 'cuda' in f'{d}' else c",
        "{'cpu': c, 'cuda': d}[d.device.type]",
        "{c.device: c, torch.device('cuda:0'): d}[d.device]",
        "d if d.device.type in {'cuda', 'mps'} else c",
        "c if d.device == 'cuda:0' or isinstance(d.device, str) else d",
        "d if d.device.index == d.get_device() == torch.cuda.current_device() else c",
        "torch.cuda.device(d.device).__enter__() or d",
        "torch.get_device_module(d.device).synchronize() or d",
        "d if d.is_cuda and d.device.type == 'cuda' and d.device == device else c",
    ],
    "cpu": [
        "d.cpu()",
        "d.to('cpu')",
        "d.to(c)",
        "d.type(torch.FloatTensor)",
        "c.clone().copy_(d)",
        "c * d[0, 0].item()",
        "c[di[0]]",
        "torch.zeros(d.shape)",
        "torch.arange(di[0])",
        "torch.tensor(d.tolist())",
        "torch.ones_like(d, device='cpu')",
        "torch.from_numpy(d.numpy(force=True))",
        "(c.to(device), c)[1]",
        "nn.Linear(3, 2).to(device).cpu().weight",
    ],
    RuntimeError: [
        "d + c",
        "c + d",
        "c + d[0, 0]",
        "d @ c",
        "c[di]",
        "c[d > 0]",
        "d.gather(0, ci[None])",
        "d.index_select(0, ci)",
        "d.masked_fill(c > 0, 0)",
        "torch.cat([d, c])",
        "torch.stack([d[0, 0], c[0, 0]])",
        "torch.where(c > 0, d, d)",
        "torch.equal(d, c)",
        "torch.tensor(0.0).add_(d[0, 0])",
        "torch.zeros(3).scatter_add(0, di, d[0])",
        "torch.rand(2, device=device, generator=torch.Generator())",
        "d.clone().__setitem__(di, c)",
        "d.pin_memory()",
        "(d.requires_grad_() * 2).backward(c)",
        "torch.autograd.grad(d.requires_grad_() * 2, d, c)",
        "nn.Linear(3, 2)(d)",
        "nn.LazyLinear(2)(d)",
        "nn.Linear(3, 2).to(device)(c)",
        "nn.functional.cross_entropy(d, ci)",
    ],
    TypeError: ["d.numpy()", "np.asarray(d)"],
}

HAS_CUDA = isinstance(for_checks(), Cuda)
NO_CUDA = pytest.mark.skipif(not HAS_CUDA, reason="needs a CUDA GPU")


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=NO_CUDA)])
def device(request):
    with simulation() if request.param == "simulated" else nullcontext():
        yield SIMULATED if request.param == "simulated" else torch.device("cuda", 0)


@pytest.mark.parametrize(("outcome", "code"), [(o, c) for o, codes in RULES.items() for c in codes])
def test_rule(device, outcome, code):
    c, ci = torch.arange(9.0).reshape(3, 3) - 4, torch.tensor([2, 0, 1])
    names = {"c": c, "ci": ci, "d": c.to(device), "di": ci.to(device), "device": device}
    names |= {"torch": torch, "nn": nn, "np": np, "copy": copy}
    if isinstance(outcome, str):
        assert eval(code, names).device == (device if outcome == "device" else c.device)
    else:
        with pytest.raises(outcome):
            eval(code, names)


def test_a_slice_may_be_written_across_devices(device):
    on_cpu, on_device = torch.zeros(4), torch.zeros(4, device=device)
    on_cpu[::2] = torch.ones(2, device=device)
    on_device[::2] = torch.ones(2)
    assert on_cpu.tolist() == on_device.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW])
def test_training_gives_the_cpus_losses(device, optimizer):
    def losses(where):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 3))
        x, y = torch.randn(6, 1, 8, 8).to(where), torch.randint(3, (6,)).to(where)
        stepper = optimizer(model.to(where).parameters(), lr=0.05)
        for _ in range(4):
            stepper.zero_grad()
            loss = nn.functional.cross_entropy(model(x), y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            stepper.step()
            assert model[0].weight.grad.device == x.device
            yield loss.item()

    assert list(losses(device)) == pytest.approx(list(losses("cpu")), rel=1e-2)


def test_mixed_precision(device):
    model = nn.Linear(3, 2).to(device)
    optimizer, before = torch.optim.SGD(model.parameters(), lr=0.1), model.bias.tolist()
    scaler = torch.amp.GradScaler(device.type, init_scale=16)
    with torch.autocast(device.type):
        output = model(torch.ones(1, 3, device=device))
        assert torch.is_autocast_enabled("cuda")
    scaler.scale(output.float().sum()).backward()
    scaler.step(optimizer)
    scaler.update()
    assert (output.dtype, scaler.get_scale()) == (torch.float16, 16)
    assert model.bias.tolist() == pytest.approx([value - 0.1 for value in before], abs=1e-4)


def test_the_device_has_its_own_random_stream(device):
    torch.manual_seed(3)
    on_device, on_cpu = torch.rand(4, device=device).tolist(), torch.rand(4).tolist()
    torch.manual_seed(3)
    assert torch.rand(4).tolist() == on_cpu != on_device
    assert torch.rand(4, device=device).tolist() == on_device


def test_default_device(device):
    with device:
        assert torch.ones(1).device == nn.Linear(1, 1).weight.device == device
    torch.set_default_device(device)
    made = torch.ones(1)
    assert torch.get_default_device() == device
    torch.set_default_device(None)
    assert (made.device, torch.ones(1).device) == (device, torch.device("cpu"))


def test_loading_onto_the_device(device):
    file = io.BytesIO()
    torch.save({"x": torch.ones(2, device=device)}, file)
    for where in (device, torch.device("cpu")):
        file.seek(0)
        assert torch.load(file, map_location=where)["x"].device == where


def test_the_simulated_device_says_so_and_leaves_no_trace():
    generator, accelerator = torch.Generator, torch.accelerator.current_accelerator()
    with simulation():
        assert repr(torch.ones(1, device=SIMULATED)) == "tensor([1.], device='cuda:0' (simulated))"
        with pytest.raises(RuntimeError, match="simulated"):
            torch.ones(1).cuda() + torch.ones(1)
    assert torch.Generator is generator
    assert torch.accelerator.current_accelerator() == accelerator


def shifted(x):
    return x + torch.arange(len(x), device=x.device)


def vectors(draw):
    yield case(x=draw.floats(4))


def by_match(x):
    match x.device.type:
        case "cuda":
            return x + torch.arange(len(x)).cuda()
        case "cpu":
            return x + torch.arange(len(x))


def best_device():
    return "cuda" if torch.cuda.is_available() else "cpu"


def with_a_stream(x):
    if torch.cuda.is_available():
        torch.cuda.current_stream().synchronize()
    return shifted(x)


@pytest.mark.parametrize(
    "answer",
    [
        by_match,
        with_a_stream,
        lambda x: x + torch.arange(len(x), device="cuda" if "cuda" in str(x.device) else "cpu"),
        lambda x: x + torch.arange(len(x), device=best_device() if x.is_cuda else "cpu"),
        lambda x: (x.to(best_device()) + torch.arange(len(x)).to(best_device())).to(x.device),
    ],
)
def test_an_answer_may_branch_on_the_device(answer):
    available = torch.cuda.is_available
    assert "Right on all" in said(Judged(shifted, vectors)(answer))
    assert torch.cuda.is_available is available


def test_the_machines_device_is_not_the_inputs():
    verdict = Judged(shifted, vectors).fails(lambda x: shifted(x.to(best_device())))
    assert "is on the device, but should be on the CPU" in said(verdict)
    assert ("simulated" in said(verdict)) != HAS_CUDA


@pytest.mark.parametrize(
    "use",
    [
        "torch.cuda.Stream()",
        "torch.cuda.Event()",
        "torch.cuda.reset_peak_memory_stats()",
        "torch.cuda.memory_summary()",
        "torch.Stream('cuda')",
        "torch.accelerator.current_stream()",
    ],
)
def test_what_is_not_simulated_leaves_the_cpus_verdict(use):
    Judged(shifted, vectors).passes(lambda x: [x.is_cuda and eval(use), shifted(x)][1])


def test_a_legacy_constructor_fails_on_any_second_device():
    Judged(shifted, vectors).fails(lambda x: x + torch.Tensor([0, 1, 2, 3], device=x.device))


@pytest.mark.parametrize(
    "message",
    [
        "\"addmm_cuda\" not implemented for 'Long'",
        "\"dot\" not implemented for 'Long'",
        "Could not run 'aten::histogram.bin_ct' with arguments from the 'CUDA' backend.",
    ],
)
def test_what_cuda_lacks_is_a_gap(message):
    assert is_device_gap(Failure("NotImplementedError", message))
