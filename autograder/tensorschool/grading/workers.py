"""The processes that share out a class: on this machine, or on a Dask cluster."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import cycle, islice
from typing import Any

import loky

from tensorschool.errors import Refusal
from tensorschool.grading.submission import Graded, grade_submission, warm_up
from tensorschool.notebook.handed_in import HandedIn
from tensorschool.sandbox import gpus
from tensorschool.sandbox.launcher import COMPUTING, WITHOUT_GPU
from tensorschool.sandbox.protocol import Gpu, Limits

_surveying = threading.Lock()


def count(wanted: int, submissions: int) -> int:
    """One worker for each core, unless another number is wanted."""
    return max(1, min(submissions, wanted or loky.cpu_count()))


@contextmanager
def processes(size: int, wait: bool = True) -> Iterator[Executor]:
    """A pool in which no GPU is visible, so references give the same values on every grader.

    loky's workers, unlike multiprocessing's, do not import the caller's main program again.
    """
    pool = loky.ProcessPoolExecutor(size, initializer=_end_with_parent, env=COMPUTING | WITHOUT_GPU)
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


class _Team:
    """The workers that share one GPU, or that use the simulated device."""

    def __init__(
        self, cleanup: ExitStack, size: int, preload: tuple[str, ...], gpu: Gpu | None
    ) -> None:
        self._cleanup, self._size, self._gpu = cleanup, size, gpu
        self._executor = cleanup.enter_context(processes(size))
        self._unfinished: set[Future[Graded]] = set()
        for _ in range(size):  # torch loads there while the references run
            self._executor.submit(warm_up, preload)

    def load(self) -> float:
        return len(self._unfinished) / self._size

    def grade(self, assignment: bytes, work: HandedIn) -> Future[Graded]:
        try:
            future = self._executor.submit(grade_submission, assignment, work, self._gpu)
        except BrokenExecutor:  # one worker was killed, which ends them all
            self._executor = self._cleanup.enter_context(processes(self._size))
            future = self._executor.submit(grade_submission, assignment, work, self._gpu)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future


class Local:
    """At most `size` workers on this machine: fewer if its GPUs have room for fewer."""

    def __init__(
        self, cleanup: ExitStack, size: int, preload: tuple[str, ...], limits: Limits
    ) -> None:
        found = gpus.survey(limits, size, preload)
        sizes = found.workers(size)
        self.size, self.notes = sum(sizes.values()), found.notes
        self._teams = [_Team(cleanup, number, preload, gpu) for gpu, number in sizes.items()]

    def assign(self, assignment: bytes) -> None:
        self._assignment = assignment

    def grade(self, work: HandedIn) -> Future[Graded]:
        return min(self._teams, key=_Team.load).grade(self._assignment, work)


@cache
def _gpus_in_turn(preload: tuple[str, ...], limits: Limits) -> Iterator[Gpu | None]:
    found = gpus.survey(limits, preload=preload)
    for note in found.notes:
        logging.getLogger(__name__).warning(note)
    working: list[Gpu | None] = [one.gpu for one in found.working]
    # Several workers on one machine must not all begin with its first GPU.
    return islice(cycle(working or [None]), os.getpid() % max(1, len(working)), None)


def _grade_on_a_node(
    assignment: bytes, work: HandedIn, preload: tuple[str, ...], limits: Limits
) -> Graded:
    """The machines of a cluster may differ, so each worker tries its own GPUs, once."""
    with _surveying:
        gpu = next(_gpus_in_turn(preload, limits))
    return grade_submission(assignment, work, gpu)


class Cluster:
    def __init__(
        self, cleanup: ExitStack, scheduler: str, preload: tuple[str, ...], limits: Limits
    ) -> None:
        self._preload, self._limits = preload, limits
        self.notes: list[str] = []  # each worker logs its own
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
        return self._executor.submit(
            _grade_on_a_node, self._assignment, work, self._preload, self._limits
        )
