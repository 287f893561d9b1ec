"""The processes that share out a class: on this machine, or on a Dask cluster."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import loky

from tensorschool.errors import Refusal
from tensorschool.grading.submission import warm_up

_GPU_MB_PER_WORKER = 2048
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def count(wanted: int, submissions: int) -> int:
    """One for each core, but no more than a GPU has room for."""
    most = [submissions, wanted or loky.cpu_count()]
    if not wanted and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
        free = subprocess.run(query, capture_output=True, text=True).stdout.split()
        most += [int(mb) // _GPU_MB_PER_WORKER for mb in free if mb.isdigit()]
    return max(1, min(most))


@contextmanager
def local(size: int) -> Iterator[Executor]:
    """loky's workers, unlike multiprocessing's, do not import the caller's main program again."""
    pool = loky.ProcessPoolExecutor(size, initializer=_end_with_parent, env=_ONE_THREAD)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _end_with_parent() -> None:
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@dataclass(frozen=True)
class Pool:
    executor: Executor
    size: Callable[[], int]
    share: Callable[[bytes], Any]  # makes an argument that many tasks can take


@contextmanager
def for_grading(scheduler: str, size: int, preload: tuple[str, ...]) -> Iterator[Pool]:
    if not scheduler:
        with local(size) as executor:
            for _ in range(size):  # torch loads there while the references run
                executor.submit(warm_up, preload)
            yield Pool(executor, lambda: size, bytes)
        return
    try:
        from distributed import Client
    except ImportError:
        raise Refusal("--scheduler needs Dask: install this package's `cluster` extra.") from None
    with Client(scheduler, set_as_default=False) as client:
        yield Pool(
            client.get_executor(pure=False),
            lambda: max(size, sum(client.nthreads().values())),
            # As a task it can be made again if the worker that held it dies.
            lambda content: client.submit(bytes, content, pure=False),
        )
