"""Measures a running child against its limits."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from tensorschool.grading.protocol import Limits

_PATIENCE = 30  # the wall-clock backstop, as a multiple of the time limit
_BLOCK = 4096  # the least that a file costs


class OutOfTime(str):
    """A limit that the running step met by itself, whatever ran before it."""


class Meter:
    """Time counts while the child computes or sleeps, but not while it waits for a busy core."""

    def __init__(self, pid: int, limits: Limits, scratch: Path | None) -> None:
        self._process = psutil.Process(pid)
        self._limits, self._scratch = limits, scratch
        self._own_memory = self._process.memory_info().rss
        self._used: dict[str, float] = defaultdict(float)
        self._cpu, self._clock = sum(self._process.cpu_times()[:2]), time.monotonic()

    def exceeded(self, account: str, seconds: float) -> str:
        """Charges the time since the last call to `account`, and names any limit that is passed."""
        try:
            with self._process.oneshot():
                cpu, clock = sum(self._process.cpu_times()[:2]), time.monotonic()
                memory = self._process.memory_info().rss - self._own_memory
                asleep = self._process.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)
        except psutil.NoSuchProcess:
            return ""
        # A long gap means that the grader itself was suspended.
        waited = min(1.0, clock - self._clock)
        self._used[account] += max(cpu - self._cpu, waited if asleep else waited / _PATIENCE)
        self._cpu, self._clock = cpu, clock
        if self._used[account] > seconds:
            return OutOfTime(f"ran for more than the limit of {seconds:g} s")
        if memory > self._limits.memory_mb * 2**20:
            return f"used more than the limit of {self._limits.memory_mb} MB of memory"
        if self._scratch and _size(self._scratch) > self._limits.scratch_mb * 2**20:
            return f"wrote more than the limit of {self._limits.scratch_mb} MB to files"
        return ""


def _size(folder: Path) -> int:
    total = 0
    with suppress(OSError, RecursionError):
        for parent, folders, files in os.walk(folder):
            total += _BLOCK * len(folders)
            total += sum(max(_BLOCK, Path(parent, name).lstat().st_size) for name in files)
    return total
