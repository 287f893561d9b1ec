"""Starts the processes that run student code."""

import os
import site
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tensorschool.errors import Refusal

_PASSED_ON = (
    "CUDA_DEVICE_ORDER",
    "LD_LIBRARY_PATH",
    "OPENBLAS_CORETYPE",
    "PATH",
    "PYTHONPATH",
    "SYSTEMROOT",
)
COMPUTING = {
    "OMP_NUM_THREADS": "1",  # there is one process for each core
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Or glibc hands each batch's memory back to the kernel, which costs training a quarter.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}
# With these, torch answers "no GPU" without starting CUDA, which a fork could not start again.
WITHOUT_GPU = {"CUDA_VISIBLE_DEVICES": "", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
_ENVIRONMENT = {
    **COMPUTING,
    **WITHOUT_GPU,  # until a job names one
    "MPLBACKEND": "module://tensorschool.sandbox.figures",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TORCH_DISABLE_NATIVE_JIT": "1",  # Triton would need a compiler
    "TORCHDYNAMO_DISABLE": "1",  # torch.compile would need a compiler
}


class GraderFault(Refusal):
    """A failure of the machine or of tensorschool, which must never become a student's zero."""


@dataclass(frozen=True)
class Child:
    pid: int
    incoming: IO[bytes]
    outgoing: IO[bytes]
    was_killed: Callable[[], bool] = lambda: False  # by SIGKILL, once it has gone silent


class Launcher:
    """Gives one child at a time: a fork of a warm process on Linux, a new Python elsewhere."""

    def __init__(self, preload: tuple[str, ...] = (), fork: bool = sys.platform == "linux") -> None:
        self._home = tempfile.TemporaryDirectory(prefix="tensorschool-", ignore_cleanup_errors=True)
        self.home = Path(self._home.name)
        self._warm: subprocess.Popen[bytes] | None = None
        if fork:
            self._control, theirs = socket.socketpair()
            with theirs:
                self._warm = self._start(preload, theirs.fileno(), subprocess.DEVNULL)
            weakref.finalize(self, _stop, self._warm, self._control)

    @property
    def alive(self) -> bool:
        return self._warm is None or self._warm.poll() is None

    def _start(
        self, arguments: tuple[str, ...], stdin: int, stdout: int
    ) -> subprocess.Popen[bytes]:
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        environment |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(self.home))
        environment |= {"PYTHONUSERBASE": site.getuserbase(), "USER": "student", **_ENVIRONMENT}
        python = sys.executable
        if sys.platform == "win32":
            # A venv's python.exe only starts the real one, which is the one to measure and stop.
            environment["__PYVENV_LAUNCHER__"], python = python, sys._base_executable
        with (self.home / "log").open("wb") as log:
            return subprocess.Popen(
                [python, "-m", "tensorschool.sandbox.warm", *arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=log,
                env=environment,
                cwd=self.home,
            )

    def fault(self) -> GraderFault:
        log = (self.home / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        return GraderFault(f"The process that runs notebooks ended unexpectedly. {log}".strip())

    @contextmanager
    def child(self) -> Iterator[Child]:
        if self._warm is None:
            process = self._start(("--once",), subprocess.PIPE, subprocess.PIPE)
            assert process.stdin and process.stdout
            try:
                yield Child(process.pid, process.stdout, process.stdin)
            finally:
                process.kill()
                process.wait()
            return
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                pid = int.from_bytes(self._ask([theirs.fileno()], 4))
            try:
                yield Child(
                    pid,
                    ours.makefile("rb"),
                    ours.makefile("wb"),
                    lambda: self._ask([], 1, b"?") == b"y",
                )
            finally:
                ours.shutdown(socket.SHUT_RDWR)
                self._ask([], 1)

    def _ask(self, descriptors: list[int], length: int, request: bytes = b".") -> bytes:
        with suppress(OSError):
            socket.send_fds(self._control, [request], descriptors)
            if reply := self._control.recv(length):
                return reply
        raise self.fault()


def _stop(warm: subprocess.Popen[bytes], control: socket.socket) -> None:
    control.close()  # at which it ends its child, and then itself
    warm.wait()
