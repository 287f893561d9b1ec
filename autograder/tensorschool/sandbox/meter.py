"""Measures a running child against its limits."""

import os
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tensorschool.sandbox.isolation.jail import as_owner_of
from tensorschool.sandbox.protocol import Limits

_PATIENCE = 30  # the wall-clock backstop, as a multiple of the time limit
_BLOCK = 4096  # the least that a file costs


PROCESS = "the process"


class Excess(NamedTuple):
    of: str  # the account whose time ran out, or the process as a whole
    reason: str


class Scratch:
    """A folder, of which only what is added later counts against the limit."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._size_at_first = folder, _size(folder)

    def growth(self) -> int:
        return _size(self.folder) - self._size_at_first


class Meter:
    """Time counts while the child computes or sleeps, but not while it waits for a busy core."""

    def __init__(self, process: psutil.Process, limits: Limits, scratch: Scratch | None) -> None:
        self._process, self._limits, self._scratch = process, limits, scratch
        self._used: dict[str, float] = defaultdict(float)
        self._cpu, self._clock, self._own_memory = 0.0, time.monotonic(), 0
        with suppress(psutil.NoSuchProcess):  # a short job may be over already
            self._cpu, self._own_memory = sum(process.cpu_times()[:2]), process.memory_info().rss
        self._memory_before = self._own_memory

    def begin_step(self) -> None:
        """What earlier steps have kept, up to the limit, is not held against this one."""
        with suppress(psutil.NoSuchProcess):
            most = self._own_memory + self._limits.memory_mb * 2**20
            self._memory_before = min(most, self._process.memory_info().rss)

    def exceeded(self, allowances: dict[str, float]) -> Excess | None:
        """Charges the time since the last call to each account, and names any limit passed."""
        try:
            with self._process.oneshot():
                cpu, clock = sum(self._process.cpu_times()[:2]), time.monotonic()
                memory = self._process.memory_info().rss - self._memory_before
                asleep = self._may_be_asleep()
        except psutil.NoSuchProcess:
            return None
        # A long gap means that the grader itself was suspended.
        waited = min(1.0, clock - self._clock)
        spent = max(cpu - self._cpu, waited if asleep else waited / _PATIENCE)
        self._cpu, self._clock = cpu, clock
        for account, seconds in allowances.items():
            self._used[account] += spent
            if self._used[account] > seconds:
                return Excess(account, f"ran for more than the limit of {seconds:g} s")
        memory_mb, scratch_mb = self._limits.memory_mb, self._limits.scratch_mb
        if memory > memory_mb * 2**20:
            return Excess(PROCESS, f"used more than the limit of {memory_mb} MB of memory")
        if self._scratch and self._scratch.growth() + self._unlinked() > scratch_mb * 2**20:
            return Excess(PROCESS, f"wrote more than the limit of {scratch_mb} MB to files")
        return None

    def _may_be_asleep(self) -> bool:
        """Windows and macOS call a sleeping process running, so there all waiting counts."""
        idle = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)
        return sys.platform != "linux" or self._process.status() in idle

    def _unlinked(self) -> int:
        """Files that are open but have no name, as `TemporaryFile` makes them."""
        total, process = 0, Path(f"/proc/{self._process.pid}")
        with suppress(OSError), as_owner_of(process):
            for descriptor in (process / "fd").iterdir():
                status = descriptor.stat()
                total += 0 if status.st_nlink else status.st_size
        return total


def _size(folder: Path) -> int:
    total = 0
    with suppress(OSError, RecursionError):
        for parent, folders, files in os.walk(folder):
            total += _BLOCK * len(folders)
            total += sum(max(_BLOCK, Path(parent, name).lstat().st_size) for name in files)
    return total
