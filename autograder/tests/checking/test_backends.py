"""Which device a learner's kernel chooses, and what it says when a GPU fails. No GPU is used."""

import warnings
from contextlib import ExitStack

import pytest
import torch

import fake_cuda
from declaring import Judged, said
from tensorschool import case, pick_device
from tensorschool.checking import devices
from tensorschool.checking.devices import backends
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.observing.observe import observe_in
from tensorschool.errors import Refusal


def vectors(draw):
    yield case(x=draw.floats(4))
    yield case(x=draw.floats(5))


@pytest.fixture
def kernel():
    """Starts a process that has not chosen its device yet, with the named stand-in GPU."""
    with ExitStack() as undo:
        patch = undo.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(devices, "_chosen", {"checks": backends.Simulated()})

        def start(gpu=None):
            devices._chosen.clear()
            patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
            patch.setattr(torch.cuda, "is_available", lambda: False)
            if gpu:
                fake_cuda.install(gpu, undo)
            patch.setattr(devices, "_until_exit", undo.enter_context(ExitStack()))

        yield start


def test_a_gpu_that_runs_no_kernel_is_hidden_and_named(kernel, capsys):
    judged = Judged(lambda x: -x, vectors)
    kernel("GPU-old")
    devices.for_checks()
    assert not torch.cuda.is_available()
    assert "and on the simulated device" in said(judged(lambda x: 0 - x))
    pick_device()
    assert capsys.readouterr().out.count(fake_cuda.NO_KERNEL) == 2


def test_an_old_driver_is_named(kernel, monkeypatch, capsys):
    kernel()
    with monkeypatch.context() as patch:
        patch.setattr(
            torch.cuda, "is_available", lambda: warnings.warn("driver too old", stacklevel=1)
        )
        pick_device()
    assert "(driver too old), so using the simulated device" in capsys.readouterr().out


def test_an_empty_variable_switches_every_gpu_off(kernel, monkeypatch):
    kernel("GPU-good")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.for_lessons() == devices.for_checks() == backends.Simulated()


def test_a_ruined_gpu_tells_the_learner_to_restart(kernel):
    judged = Judged(lambda x: -x, vectors)
    kernel("GPU-good")
    assert "on CUDA" in said(judged(lambda x: 0 - x))
    judged.fails(lambda x: -(x[torch.tensor([9])] if x.is_cuda else x), "restart the kernel")
    with pytest.raises(Refusal, match="ran earlier.*device-side assert.*restart the kernel"):
        judged(lambda x: 0 - x)


def test_no_operation_needs_a_compiler(kernel):
    registry = pytest.importorskip("torch._native.registry")
    kernel("GPU-good")
    devices.for_checks()
    assert "CUDA" in registry._filter_state._dispatch_keys


@pytest.mark.parametrize("only_on", ["", "device"])
def test_what_cuda_lacks_gets_the_simulators_verdict(kernel, only_on):
    def integers(draw):
        yield case(x=torch.arange(4).view(2, 2), only_on=only_on)

    judged = Judged(lambda x: (x[:, :, None] * x).sum(1), integers)
    answers = [lambda x: x @ x, lambda x: x @ x + torch.zeros(2, dtype=int), lambda x: x @ x.T]
    simulated = [judged(answer) for answer in answers]
    kernel("GPU-good")
    on_cuda = [judged(answer) for answer in answers]
    assert [verdict.status for verdict in on_cuda] == ["passed", "failed", "failed"]
    assert [(v.status, v.cause) for v in on_cuda] == [(v.status, v.cause) for v in simulated]
    assert "CUDA lacks an operation" in said(on_cuda[0])


def test_a_mac_uses_mps_in_lessons_and_never_in_checks(kernel, monkeypatch, tmp_path):
    judged = Judged(lambda x: x + 1, vectors)
    kernel()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(backends, "try_kernels", lambda device: None)
    cells = {"torch": torch, "device": pick_device()}
    for where in (
        "device.type if x.is_cuda else 'cpu'",
        "'mps' if torch.backends.mps.is_available() else x.device",
    ):
        exec(f"def answer(x): return x + torch.ones(len(x), device={where})", cells)
        attempt = observe_in(cells, judged.check.task, judged.check.visible.cases, tmp_path)
        assert "on the CPU and on the simulated device" in judge(judged.check, attempt).message
    assert cells["device"] == torch.device("mps:0")


def test_a_mac_whose_gpu_fails_falls_back(kernel, monkeypatch, capsys):
    def out_of_memory(device):
        raise RuntimeError("MPS backend out of memory")

    kernel()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(backends, "try_kernels", out_of_memory)
    assert torch.ones(1, device=pick_device()).is_cuda
    assert "(MPS backend out of memory), so using the simulated" in capsys.readouterr().out
