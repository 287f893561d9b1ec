"""A stand-in for torch's CUDA runtime, with failures to order. It computes as the simulator does.

Importing it into a warm process gives each child the GPU that CUDA_VISIBLE_DEVICES names there.
"""

import os
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from tensorschool.checking.devices import backends
from tensorschool.checking.devices.simulated_tensors import is_simulated, tensors_in
from tensorschool.checking.devices.simulator import function_name, simulation

MB = 2**20
TOTAL_MB = 16_000
FREE_MB = {"GPU-busy": 900, "MIG-small": 4_500}
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
ASSERT = "CUDA error: device-side assert triggered"


class Runtime(TorchFunctionMode):
    """Sees each call before the simulator does."""

    def __init__(self, name):
        super().__init__()
        self.name, self.error, self.fraction = name, NO_KERNEL * (name == "GPU-old"), 1.0
        self.free_mb, self.reserved_mb = FREE_MB.get(name, TOTAL_MB - 500), 0
        self.is_bypassed = False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function_name(func)
        tensors = list(tensors_in(args))
        on_gpu = "cuda" in str(kwargs.get("device")) or any(map(is_simulated, tensors))
        if self.is_bypassed or not on_gpu:
            return func(*args, **kwargs)
        self.synchronize()
        if name == "empty" and args[0] * 4 / MB > min(self.free_mb, self.fraction * TOTAL_MB):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 4.00 GiB.")
        if name == "matmul" and not tensors[0].is_floating_point():
            torch._check_not_implemented(False, lambda: "\"addmm_cuda\" not implemented for 'Long'")
        try:
            return func(*args, **kwargs)
        except IndexError:  # a GPU reports it only at a later call
            self.error = ASSERT
            return tensors[0]

    @contextmanager
    def bypassed(self):
        """The simulated device, once it is switched on, never reaches the GPU."""
        with patch.object(self, "is_bypassed", True):
            yield

    def synchronize(self, device=None):
        if self.error:
            raise torch.AcceleratorError(f"{self.error}\nFor debugging consider passing ...")


def install(name, undo):
    runtime = Runtime(name)
    generator = SimpleNamespace(
        **dict.fromkeys(["get_state", "set_state", "manual_seed"], runtime.synchronize)
    )
    undo.enter_context(simulation())
    undo.enter_context(runtime)
    undo.enter_context(patch.object(backends, "simulation", runtime.bypassed))
    for function, stand_in in {
        "is_available": lambda: True,
        "default_generators": (generator,),
        "synchronize": runtime.synchronize,
        "get_device_name": lambda: f"Stand-in {name}",
        "mem_get_info": lambda: (runtime.free_mb * MB, TOTAL_MB * MB),
        "memory_reserved": lambda: runtime.reserved_mb * MB,
        "set_per_process_memory_fraction": lambda share: setattr(runtime, "fraction", share),
    }.items():
        undo.enter_context(patch.object(torch.cuda, function, stand_in))
    return runtime


child = SimpleNamespace(runtime=None, undo=ExitStack())
_current_device = torch.cuda.current_device


def _start_on_first_use():
    torch.cuda.current_device = _current_device
    child.runtime = install(os.environ["CUDA_VISIBLE_DEVICES"], child.undo)
    return 0


if os.environ.get("USER") == "student":
    os.register_at_fork(
        after_in_child=lambda: setattr(torch.cuda, "current_device", _start_on_first_use)
    )
