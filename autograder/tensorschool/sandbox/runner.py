"""Runs a notebook's cells and observes its answers. This process never holds an expected value."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType
from typing import IO, Any

import torch

from tensorschool import learner
from tensorschool.checking import devices
from tensorschool.checking.devices.backends import Cuda, Simulated, first_sentence
from tensorschool.checking.judging.exceptions import may_be_lack_of_gpu_memory
from tensorschool.checking.model import Attempt, Case, Failure, Rules, Task
from tensorschool.checking.observing.observe import observe, observe_in
from tensorschool.checking.values import Array, Data
from tensorschool.notebook.planner import Capture, Observe, Run
from tensorschool.sandbox import isolation, protocol
from tensorschool.sandbox.protocol import (
    FIRST_RUN,
    RETRIED_CHECKS,
    RETRIED_STATEMENTS,
    Finished,
    GpuFull,
    GpuRuined,
    Job,
    Observed,
    Place,
    Raised,
    Ready,
    Started,
)
from tensorschool.sandbox.shell import Shell

# A kernel has loaded these before it looks in the notebook's folder, or cannot work without them.
_NEVER_SHADOWED = {"IPython", "msgspec", "numpy", "tensorschool", "torch", *sys.stdlib_module_names}
_MOST_OPEN_FILES = 256


def prepare() -> Shell:
    """Does the set-up that jobs share. It starts no thread and no CUDA, or a fork would hang."""
    if not isolation.obstacle():
        isolation.readable()
    devices.use(Simulated())
    _try_a_right_answer()  # so that no child pays for what torch loads on first use
    for name in ("check", "hint", "progress"):
        setattr(learner, name, lambda *names: None)
    torch.utils.data.DataLoader._get_iterator = _batches_in_process  # type: ignore[method-assign,assignment]
    shell = Shell.instance()
    shell.run_cell("None")
    return shell


def _try_a_right_answer() -> None:
    """Observes a correct answer. If even that fails, no student is to blame."""
    case = Case({"x": Array("float32", (2,), bytes(8), on_device=True)})
    attempt = observe(lambda x: x.unsqueeze(0) + 1, Task("", Rules(no_loops=True)), (case,))
    for seen in attempt.observations:
        if seen.failure:
            raise RuntimeError(seen.failure.message)


def _batches_in_process(loader: Any) -> Any:
    """Student code may start no process, so a loader's batches come without its workers."""
    loader.num_workers = loader.timeout = 0
    return torch.utils.data.dataloader._SingleProcessDataLoaderIter(loader)


def serve(shell: Shell, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    job: Job = protocol.receive(incoming, Job)
    send = partial(protocol.send, outgoing)
    try:
        _enter(job)
    except Exception as error:
        send(Ready(fault=f"{type(error).__name__}: {first_sentence(error)}."))
        return
    send(Ready())
    _Notebook(job, shell, send).run()
    send(Finished())


def _enter(job: Job) -> None:
    with Path(os.devnull).open("r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    os.chdir(job.folder)
    _prefer_local_modules()
    if job.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = job.gpu.id
        del os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"]  # it can disagree with CUDA itself
    if job.limits.isolation:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (job.limits.scratch_mb * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_OPEN_FILES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        scratch = isolation.confine(Path(job.scratch), bool(job.gpu))
        tempfile.tempdir = os.environ["TMPDIR"] = os.environ["HOME"] = str(scratch)
        Path(torch.__file__).open().close()  # torch imports more as it goes, so it must be in reach
    if job.gpu:
        devices.use(Cuda(job.gpu.share_mb))
        _try_a_right_answer()


def _prefer_local_modules() -> None:
    """As in a kernel, the notebook's folder comes after the standard library, before packages."""
    packages = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages"))
    sys.path.insert(next(packages, len(sys.path)), "")
    local = {
        path.parts[0].removesuffix(".py")
        for p in ("*.py", "*/__init__.py")
        for path in Path().glob(p)
    }
    if shadowed := (local - _NEVER_SHADOWED) & sys.modules.keys():
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


class _LastResort:
    """Finds a module in one folder, once every other way to import it has failed."""

    def __init__(self, folder: Path) -> None:
        self._path = [str(folder)]

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return None if path else PathFinder.find_spec(name, self._path)


class _Notebook:
    """Runs a job's steps. An error costs only its own statement, except in a test.

    Cells are often run out of order, so whatever meets a NameError gets a second try at the end.
    """

    def __init__(self, job: Job, shell: Shell, send: Callable[[Data], None]) -> None:
        self.job, self.shell, self.send, self.device = job, shell, send, devices.for_checks()
        self.folder = Path.cwd()  # in a jail, the job's folder has another path
        scratch = self.folder / os.path.relpath(job.scratch, job.folder)
        sys.meta_path.append(_LastResort(scratch / protocol.STRAY_MODULES))
        self.place, self.statement = Place(FIRST_RUN, 0, 0), compile("", "", "exec")
        self.failures: dict[str, Failure] = {}  # of the cell that defines each answer
        self.late_statements: list[tuple[Place, CodeType]] = []
        self.late_checks: list[tuple[int, Observe, dict[str, Any]]] = []
        shell.before_statement, shell.on_failure = self._before_statement, self._on_failure

    def run(self) -> None:
        namespace = self.shell.user_ns
        for index, step in enumerate(self.job.steps):
            if (step.source or not isinstance(step, Run)) and self._start(
                Place(FIRST_RUN, index, 0)
            ):
                if isinstance(step, Run):
                    self.shell.run_statements(step.source)
                elif isinstance(step, Capture):
                    self.send(self.shell.capture(step.cells, stop_at_error=step.is_test))
                else:
                    self._observe(step, {n: namespace[n] for n in [step.name] if n in namespace})
        for place, statement in list(self.late_statements if self.late_checks else ()):
            self._start(place._replace(phase=RETRIED_STATEMENTS))
            with suppress(BaseException):
                exec(statement, namespace)
        for index, step, answer in self.late_checks:
            self._start(Place(RETRIED_CHECKS, index, 0))
            self._observe(step, namespace | answer)

    def _start(self, place: Place) -> bool:
        """Reports the place, and returns whether what stands there may run."""
        if self.device.lasting_error():  # a GPU reports errors late, so ask before moving on
            self.send(GpuRuined())
        self.place = place
        self.send(Started(place))
        return (place.step, place.statement) not in self.job.skipped

    def _before_statement(self, statement: CodeType) -> bool:
        self.statement = statement
        return self._start(self.place._replace(statement=self.place.statement + 1))

    def _on_failure(self, failure: Failure) -> None:
        self._report_a_full_gpu([failure])
        self.send(Raised(failure))
        if isinstance(step := self.job.steps[self.place.step], Run):
            self.failures = dict.fromkeys(step.answers, failure) | self.failures
            if failure.kind == "NameError":
                self.late_statements.append((self.place, self.statement))

    def _report_a_full_gpu(self, failures: list[Failure]) -> None:
        suspected = any(map(may_be_lack_of_gpu_memory, failures))
        if suspected and not self.device.lasting_error() and self.device.lacks_its_share():
            self.send(GpuFull())

    def _observe(self, step: Observe, answers: dict[str, Any]) -> None:
        attempts: list[Attempt] = []
        for cases in step.rounds:
            attempts.append(observe_in(answers, step.task, cases, self.folder))
            failures = [seen.failure for seen in attempts[-1].observations if seen.failure]
            self._report_a_full_gpu([*failures, *filter(None, [attempts[-1].stopped])])
            if self.device.lasting_error():
                break
            if attempts[-1].blank or any(failure.kind == "NameError" for failure in failures):
                may_come_later = (failures or step.name not in answers) and not step.task.module
                if self.place.phase == FIRST_RUN and may_come_later:
                    self.late_checks.append((self.place.step, step, answers))
                    return
                break
        if step.name not in answers and step.name in self.failures and not step.task.module:
            attempts = [Attempt(stopped=self.failures[step.name])]
        self.send(Observed(tuple(attempts)))
