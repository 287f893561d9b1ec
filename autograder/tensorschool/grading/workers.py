"""The processes that share out a class: on this machine, or on a Dask cluster."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from typing import Any

import loky

from tensorschool.errors import Refusal
from tensorschool.grading.submission import Graded, grade_submission, warm_up
from tensorschool.notebook.handed_in import HandedIn
from tensorschool.sandbox.launcher import COMPUTING

_GPU_MB_PER_WORKER = 2048


def count(wanted: int, submissions: int) -> int:
    """One for each core, but no more than a GPU has room for."""
    most = [submissions, wanted or loky.cpu_count()]
    if not wanted and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
        free = subprocess.run(query, capture_output=True, text=True).stdout.split()
        most += [int(mb) // _GPU_MB_PER_WORKER for mb in free if mb.isdigit()]
    return max(1, min(most))


@contextmanager
def processes(size: int, wait: bool = True) -> Iterator[Executor]:
    """loky's workers, unlike multiprocessing's, do not import the caller's main program again."""
    pool = loky.ProcessPoolExecutor(size, initializer=_end_with_parent, env=COMPUTING)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown(wait=wait)


def _end_with_parent() -> None:
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Local:
    def __init__(self, cleanup: ExitStack, size: int, preload: tuple[str, ...]) -> None:
        self.size, self._cleanup = size, cleanup
        self._executor = cleanup.enter_context(processes(size))
        for _ in range(size):  # torch loads there while the references run
            self._executor.submit(warm_up, preload)

    def assign(self, assignment: bytes) -> None:
        self._assignment = assignment

    def grade(self, work: HandedIn) -> Future[Graded]:
        try:
            return self._executor.submit(grade_submission, self._assignment, work)
        except BrokenExecutor:  # one worker was killed, which ends them all
            self._executor = self._cleanup.enter_context(processes(self.size))
            return self._executor.submit(grade_submission, self._assignment, work)


class Cluster:
    def __init__(self, cleanup: ExitStack, scheduler: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Refusal(
                "--scheduler needs Dask: install this package's `cluster` extra."
            ) from None
        self._client: Any = cleanup.enter_context(Client(scheduler, set_as_default=False))
        self._executor: Executor = self._client.get_executor(pure=False)

    @property
    def size(self) -> int:
        """Asked afresh, since a batch system's workers come and go."""
        return max(1, sum(self._client.nthreads().values()))

    def assign(self, assignment: bytes) -> None:
        # As a task it is sent once, and can be made again if the worker that held it dies.
        self._assignment = self._client.submit(bytes, assignment, pure=False)

    def grade(self, work: HandedIn) -> Future[Graded]:
        return self._executor.submit(grade_submission, self._assignment, work)
