"""`tensorschool doctor`: tries what grading needs of this machine, and says how to cure a fault."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from tensorschool.errors import Refusal
from tensorschool.sandbox import gpus, isolation
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits
from tensorschool.sandbox.supervisor import Sandbox, Workplace

_ON_THE_DEVICE = """\
import torch
from tensorschool.checking.devices import backends, second_device
with second_device() as device:
    backends.try_kernels(device)
"""
_FORBIDDEN = """\
import os, socket
for what, attempt in {{
    "read a file outside its folder": lambda: open({outside!r}).close(),
    "write a file outside its folder": lambda: open({outside!r}, "a").close(),
    "open a network socket": lambda: socket.socket().close(),
    "start a process": lambda: os.fork() or os._exit(0),
}}.items():
    try:
        attempt()
        print(what)
    except OSError:
        pass
"""
_WITHOUT_A_GPU = "Or set CUDA_VISIBLE_DEVICES= to grade on the simulated device."


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    is_problem: bool = False

    def __str__(self) -> str:
        return f"{'PROBLEM' if self.is_problem else 'ok':8}{self.subject}: {self.text}"


def problem(subject: str, cause: object, cure: str = "") -> Finding:
    """A refusal names its own cure."""
    return Finding(subject, f"{cause} {cure}".strip(), is_problem=True)


def sandbox_for(limits: Limits, launcher: Launcher) -> Sandbox:
    """Confined as grading would be, if this machine can do that."""
    confined = limits.isolation and not isolation.obstacle()
    return Sandbox(launcher, replace(limits, isolation=confined), Workplace({}))


def examine_machine(limits: Limits, launcher: Launcher, course: Path | None) -> Iterator[Finding]:
    sandbox = sandbox_for(limits, launcher)
    try:
        gpus.printed_by(sandbox, _ON_THE_DEVICE)
    except Refusal as refusal:
        cure = "Run `python -c 'import torch'` to see the whole error, and install torch again."
        yield problem("torch", refusal, cure)
        return
    yield Finding("torch", f"{version('torch')} computes on the CPU and on the simulated device.")
    yield _isolation(sandbox, course) if limits.isolation else _SWITCHED_OFF
    yield from _gpus(sandbox.limits)


_SWITCHED_OFF = Finding("isolation", "This course switches it off: student code has your rights.")


def _isolation(sandbox: Sandbox, course: Path | None) -> Finding:
    try:
        isolation.require(hidden=course)
        with tempfile.NamedTemporaryFile() as outside:
            allowed = gpus.printed_by(sandbox, _FORBIDDEN.format(outside=outside.name))
    except Refusal as refusal:
        return problem("isolation", refusal, "Only grading needs isolation; the lessons do not.")
    if allowed:
        cause = f"Student code could {' and '.join(allowed.splitlines())}."
        return problem("isolation", cause, "Grade on another machine.")
    refused = "refused other files, the network and new processes"
    return Finding("isolation", f"{isolation.describe()} {refused}.")


def _gpus(limits: Limits) -> Iterator[Finding]:
    found = gpus.survey(limits)
    for one in found.working:
        room = f"has room for {one.room} workers of {one.gpu.share_mb} MB"
        yield Finding("device", f"GPU {one.gpu.id} ({one.name}) runs kernels, and {room}.")
    if found.problems:
        unconfined = gpus.survey(replace(limits, isolation=False)) if limits.isolation else found
        cure = (
            "It works without isolation. Run `nvidia-modprobe -u -c 0` as root, and try again."
            if len(unconfined.working) > len(found.working)
            else "If `nvidia-smi` shows it full, free its memory or lower `memory_mb`. Otherwise "
            "install a build of torch that supports this GPU and its driver."
        )
        yield from (
            problem("device", cause, f"{cure} {_WITHOUT_A_GPU}") for cause in found.problems
        )
    elif not found.working:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        why = f"CUDA_VISIBLE_DEVICES={listed} names no GPU" if gpus.installed() else "No NVIDIA GPU"
        yield Finding("device", f"{why} here, so grading uses the simulated device.")
