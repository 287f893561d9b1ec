"""The second device: CUDA when present, the simulated one otherwise."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from tensorschool.checking.devices.simulated_tensors import SIMULATED
from tensorschool.checking.devices.simulator import simulation

_for_the_lesson = ExitStack()


@contextmanager
def second_device() -> Iterator[torch.device]:
    if torch.cuda.is_available():
        yield torch.device("cuda", torch.cuda.current_device())
    else:
        with simulation():
            yield SIMULATED


def second_device_name() -> str:
    return "CUDA" if torch.cuda.is_available() else "the simulated device"


def pick_device() -> torch.device:
    """The GPU if there is one. Otherwise switches the simulated device on, and returns that."""
    device = _for_the_lesson.enter_context(second_device())
    if torch.cuda.is_available():
        print(f"Using {device}: {torch.cuda.get_device_name(device)}.")
    else:
        print(
            "No CUDA GPU here, so using the simulated device. "
            f"It is called {device} and follows a GPU's rules, but it computes on the CPU."
        )
    return device
