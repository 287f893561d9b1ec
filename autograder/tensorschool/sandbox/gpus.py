"""Finds the GPUs that can grade, by running kernels on each in a confined, throwaway process."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from tensorschool.notebook.planner import Capture, Planner
from tensorschool.sandbox.launcher import GraderFault, Launcher
from tensorschool.sandbox.protocol import Captured, Gpu, Limits
from tensorschool.sandbox.supervisor import Sandbox, Workplace

_CONTEXT_MB = 1024  # an estimate of what CUDA, cuBLAS and cuDNN take in each process
_REPORT = "import torch\nprint(torch.cuda.mem_get_info()[0] // 2**20, torch.cuda.get_device_name())"


@dataclass(frozen=True)
class Working:
    gpu: Gpu
    name: str
    room: int  # for this many workers


@dataclass
class Survey:
    working: list[Working] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        """What to tell the user. Nothing, unless a GPU cannot be used."""
        fallback = "The simulated device is used instead."
        return self.problems + [fallback] * bool(self.problems and not self.working)

    def workers(self, most: int) -> dict[Gpu | None, int]:
        """How many workers each GPU gets, dealt out in turn. None is the simulated device."""
        seats = [one.gpu for turn in range(most) for one in self.working if turn < one.room][:most]
        return {gpu: seats.count(gpu) for gpu in seats} or {None: most}


def installed() -> int:
    """The number of NVIDIA GPUs that the driver shows. It starts no process."""
    if sys.platform == "win32" or Path("/dev/dxg").exists():  # the second is Linux on Windows
        return int(bool(shutil.which("nvidia-smi")))
    # The device files are made on first use, and a container has only those of its own GPUs.
    files = list(Path("/dev").glob("nvidia[0-9]*"))
    return len(files or list(Path("/proc/driver/nvidia/gpus").glob("*")))


def candidates() -> list[str]:
    """The GPUs that may be used, as CUDA_VISIBLE_DEVICES names them: numbers, UUIDs or MIG ids."""
    if not (count := installed()):
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    entries = (entry.strip() for entry in listed.split(","))
    # As in CUDA, an invalid entry such as -1 ends the list.
    valid = takewhile(lambda e: e.isdigit() or e.startswith(("GPU-", "MIG-")), entries)
    return list(dict.fromkeys(valid))


def survey(
    limits: Limits, most: int = sys.maxsize, preload: tuple[str, ...] = (), shared: bool = True
) -> Survey:
    """Tries GPUs until `most` work. On a `shared` GPU, each process gets `limits.memory_mb`."""
    found, launcher = Survey(), None
    for name in candidates():
        if len(found.working) == most:
            break
        launcher = launcher or Launcher(preload)
        gpu = Gpu(name, limits.memory_mb * shared)
        try:
            found.working.append(_tried(Sandbox(launcher, limits, Workplace({}), gpu), gpu))
        except GraderFault as fault:
            found.problems.append(f"GPU {name} cannot be used. {fault}")
    return found


def _tried(sandbox: Sandbox, gpu: Gpu) -> Working:
    free, _, name = printed_by(sandbox, _REPORT).partition(" ")
    # The process that measured the free memory already had its own context.
    if not (room := (int(free) + _CONTEXT_MB) // (gpu.share_mb + _CONTEXT_MB)):
        raise GraderFault(f"It has {free} MB free, and a worker needs {gpu.share_mb} MB.")
    return Working(gpu, name, room)


def printed_by(sandbox: Sandbox, source: str) -> str:
    """Runs our own code as a student's would run. Any failure is the machine's."""
    planner = Planner([Capture("trial", (source,), is_test=True)])
    result = sandbox.run(planner, ["trial"], "quick").results["trial"]
    assert isinstance(result, Captured)
    if failure := result.failure:
        raise GraderFault(f"{failure.kind}: {failure.message}".partition("\n")[0])
    return result.printed.strip()
