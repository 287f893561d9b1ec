"""The kinds of second device, behind one interface: CUDA, Apple's MPS and the simulated one."""

import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from tensorschool.checking.devices.simulated_tensors import SIMULATED
from tensorschool.checking.devices.simulator import simulation

MPS = torch.device("mps", 0)
_MB = 2**20


class Backend(ABC):
    name: str  # as a verdict gives it

    @abstractmethod
    def entered(self) -> AbstractContextManager[torch.device]:
        """The device, which can be used inside the block."""

    @abstractmethod
    def introduction(self) -> str:
        """What `pick_device` prints."""

    def generators(self) -> list[torch.Generator]:
        """The device's random generators, which a check seeds and then restores."""
        return []

    def lasting_error(self) -> str:
        """Waits for queued work. Returns any error that has made the device unusable."""
        return ""

    def does_not_simulate(self, error: BaseException) -> bool:
        """Whether an error came from a part of CUDA that this device only stands in for."""
        return False

    def lacks_its_share(self) -> bool:
        """Whether other processes hold memory that this one is entitled to."""
        return False


@dataclass(frozen=True)
class Simulated(Backend):
    name: str = "the simulated device"
    why: str = "No CUDA GPU here"

    @contextmanager
    def entered(self) -> Iterator[torch.device]:
        with simulation():
            yield SIMULATED

    def introduction(self) -> str:
        return (
            f"{self.why}, so using the simulated device. "
            f"It is called {SIMULATED} and follows a GPU's rules, but it computes on the CPU."
        )

    def does_not_simulate(self, error: BaseException) -> bool:
        # The words of such errors vary with torch's build and the driver, so go by their source.
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        package = str(frame.f_globals.get("__name__")).split(".")[:2]
        from_cuda = package in (["torch", "cuda"], ["torch", "accelerator"])
        is_misuse = isinstance(error, TypeError | ValueError)
        return isinstance(error, torch.AcceleratorError) or (from_cuda and not is_misuse)


class Cuda(Backend):
    """Making one starts CUDA and tries it. It raises if the GPU does not work."""

    name = "CUDA"

    def __init__(self, share_mb: int = 0) -> None:
        """With `share_mb`, this process's tensors may take no more of the GPU than that."""
        self._share = share_mb * _MB
        # From 2.13, torch sends some operations to Triton, which needs a C compiler.
        native: Any = getattr(torch.backends, "python_native", None)
        if native:
            native.disable_dispatch_keys("CUDA")
        with self.entered() as device:
            if share_mb:
                total = torch.cuda.mem_get_info()[1]
                torch.cuda.set_per_process_memory_fraction(min(1.0, self._share / total))
            try_kernels(device)

    def entered(self) -> AbstractContextManager[torch.device]:
        return nullcontext(torch.device("cuda", torch.cuda.current_device()))

    def introduction(self) -> str:
        return f"Using cuda:{torch.cuda.current_device()}: {torch.cuda.get_device_name()}."

    def generators(self) -> list[torch.Generator]:
        return list(torch.cuda.default_generators)

    def lasting_error(self) -> str:
        try:
            torch.cuda.synchronize()
        except RuntimeError as error:
            return first_sentence(error)
        return ""

    def lacks_its_share(self) -> bool:
        return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() < self._share


class Mps(Backend):
    """For a lesson's own cells only. Making one raises if the GPU does not work."""

    name = "MPS"

    def __init__(self) -> None:
        with self.entered() as device:
            try_kernels(device)

    def entered(self) -> AbstractContextManager[torch.device]:
        return nullcontext(MPS)

    def introduction(self) -> str:
        return f"Using {MPS}: this Mac's GPU. It has no float64. Checks use the simulated device."


@torch.inference_mode(False)  # which also turns gradients on
def try_kernels(device: torch.device) -> None:
    """Runs torch's own kernels, a matrix product and a convolution, forward and backward."""
    with warnings.catch_warnings(action="ignore"):
        x = torch.ones(2, 3, 1, dtype=torch.float32, device=device, requires_grad=True)
        images = torch.bmm(x, x.mT).unsqueeze(1)
        torch.nn.functional.conv2d(images, images).sum().backward()
    if x.grad is None or x.grad.flatten().tolist() != [24.0] * 6:
        raise RuntimeError("a test calculation gave a wrong result")


def first_sentence(error: object) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(". ")
