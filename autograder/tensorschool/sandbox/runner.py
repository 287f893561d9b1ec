"""Runs a notebook's cells and observes its answers. This process never holds an expected value."""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import CodeType
from typing import IO, Any

import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tensorschool import learner
from tensorschool.checking.model import Attempt, Case, Failure, Rules, Task
from tensorschool.checking.observing.learner_code import failure_of
from tensorschool.checking.observing.observe import observe, observe_in
from tensorschool.checking.values import Array, Data
from tensorschool.notebook import code
from tensorschool.sandbox import isolation, protocol
from tensorschool.sandbox.protocol import (
    FIRST_RUN,
    RETRIED_CHECKS,
    RETRIED_STATEMENTS,
    Finished,
    Job,
    Observe,
    Observed,
    Place,
    Ready,
    Run,
    Started,
)

_MOST_OPEN_FILES = 256


def prepare() -> InteractiveShell:
    """What every job shares. It must start no thread and no CUDA, or a fork would hang."""
    if not isolation.obstacle():
        isolation.readable()
    if not torch.cuda.is_available():
        _rehearse()  # so that no child pays for what torch loads on first use
    for name in ("check", "hint", "progress"):
        setattr(learner, name, lambda *names: None)
    torch.utils.data.DataLoader._get_iterator = _batches_in_process  # type: ignore[method-assign,assignment]
    return InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))


def _rehearse() -> None:
    """Observes a sound answer. If even that fails, no student is to blame."""
    case = Case({"x": Array("float32", (2,), bytes(8), on_device=True)})
    attempt = observe(lambda x: x.unsqueeze(0) + 1, Task("", Rules(no_loops=True)), (case,))
    for seen in attempt.observations:
        if seen.failure:
            raise RuntimeError(seen.failure.message)


def _batches_in_process(loader: Any) -> Any:
    """Student code may start no process, so a loader's batches come without its workers."""
    loader.num_workers = loader.timeout = 0
    return torch.utils.data.dataloader._SingleProcessDataLoaderIter(loader)


def serve(shell: InteractiveShell, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    job: Job = protocol.receive(incoming, Job)
    send = partial(protocol.send, outgoing)
    try:
        _enter(job)
    except Exception as error:
        send(Ready(fault=f"{type(error).__name__}: {error}"))
        return
    send(Ready())
    _Notebook(job, shell.user_ns, send).run()
    send(Finished())


def _enter(job: Job) -> None:
    with Path(os.devnull).open("r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    os.chdir(job.folder)
    sys.path.append(job.folder)
    cuda = torch.cuda.is_available()
    if job.limits.isolation:
        import resource

        tempfile.tempdir = os.environ["TMPDIR"] = os.environ["HOME"] = job.folder
        resource.setrlimit(resource.RLIMIT_FSIZE, (job.limits.scratch_mb * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_OPEN_FILES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        isolation.confine(Path(job.folder), cuda)
        Path(torch.__file__).open().close()  # torch imports more as it goes, so it must be in reach
    if cuda:
        _rehearse()


class _Notebook:
    """Runs statement by statement, so that a stray error costs only its own statement.

    Cells are often run out of order, so whatever meets a NameError gets a second try at the end.
    """

    def __init__(self, job: Job, namespace: dict[str, Any], send: Callable[[Data], None]) -> None:
        self.job, self.namespace, self.send = job, namespace, send
        self.failures: dict[str, Failure] = {}
        self.late_statements: list[tuple[int, int, CodeType]] = []
        self.late_checks: list[tuple[int, Observe, dict[str, Any]]] = []

    def run(self) -> None:
        for index, step in enumerate(self.job.steps):
            if isinstance(step, Run):
                self._run_cell(index, step)
            else:
                name = step.task.name
                answer = {name: self.namespace[name]} if name in self.namespace else {}
                self._observe(FIRST_RUN, index, step, answer)
        for index, number, statement in list(self.late_statements):
            self._execute(Place(RETRIED_STATEMENTS, index, number), statement)
        for index, step, answer in self.late_checks:
            self._observe(RETRIED_CHECKS, index, step, self.namespace | answer)

    def _run_cell(self, index: int, step: Run) -> None:
        try:
            statements = code.statements(step.source, f"<cell {index}>")
        except Exception as error:
            self.failures |= dict.fromkeys(step.answers, failure_of(error))
            return
        for number, statement in enumerate(statements):
            if (index, number) not in self.job.skipped:
                failure = self._execute(Place(FIRST_RUN, index, number), statement)
                if failure:
                    self.failures = dict.fromkeys(step.answers, failure) | self.failures
                if failure and failure.kind == "NameError":
                    self.late_statements.append((index, number, statement))

    def _execute(self, place: Place, statement: CodeType) -> Failure | None:
        self.send(Started(place))
        try:
            exec(statement, self.namespace)
        except BaseException as error:
            return failure_of(error)
        return None

    def _observe(self, phase: int, index: int, step: Observe, answers: dict[str, Any]) -> None:
        self.send(Started(Place(phase, index, 0)))
        name = step.task.name
        attempts: list[Attempt] = []
        for cases in step.rounds:
            attempts.append(observe_in(answers, step.task, cases, Path.cwd()))
            failures = [seen.failure for seen in attempts[-1].observations if seen.failure]
            if attempts[-1].blank or any(failure.kind == "NameError" for failure in failures):
                if phase == FIRST_RUN and (failures or name not in answers):
                    self.late_checks.append((index, step, answers))
                    return
                break
        if name not in answers and name in self.failures:
            attempts = [Attempt(stopped=self.failures[name])]
        self.send(Observed(tuple(attempts)))
        if torch.cuda.is_available():
            torch.cuda.synchronize()  # after a device-side assert this ends the process
