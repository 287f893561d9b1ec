"""Gets a result for every target in a notebook, whatever its code does.

When a child has to be stopped, another one carries on without the part that was to blame.
"""

import queue
import shutil
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import psutil

from tensorschool.checking.judging.exceptions import STOPPED
from tensorschool.checking.model import DEFAULT_SECONDS, Attempt, Failure
from tensorschool.files import write_files
from tensorschool.notebook.planner import Capture, Effort, Observe, Planner, Run, Target
from tensorschool.sandbox import isolation, protocol
from tensorschool.sandbox.launcher import Child, GraderFault, Launcher
from tensorschool.sandbox.meter import PROCESS, Excess, Meter, Scratch
from tensorschool.sandbox.protocol import Captured, Gpu, Job, Limits, Message, Observed, Place

_TICK = 0.05
_SECONDS_TO_START = 300
_SPARE_RESTARTS = 12
_MOST_FAILURES = 20  # that are kept for one cell
_STOPS_BEFORE_LEAN = 3
_ALL_CELLS = "all cells"
_ALL_CELLS_FACTOR = 3  # together, the cells get this many times one statement's time
_CRASHED = Excess(PROCESS, "crashed or ended Python")
_RUINED_GPU = Excess(PROCESS, "caused an error on the GPU, such as an index out of range")

Result = Observed | Captured


@dataclass(frozen=True)
class Workplace:
    """The files of a scratch folder, and the subfolder in which the notebook runs."""

    files: Mapping[str, bytes]
    folder: PurePosixPath = PurePosixPath()


@dataclass
class Outcome:
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[int, list[Failure]] = field(default_factory=dict)  # by step: errors and stops
    ran_out_of_time: bool = False  # so cells that no target needs were left out

    def add_failure(self, step: int, failure: Failure) -> None:
        self.failures[step] = [*self.failures.get(step, []), failure][:_MOST_FAILURES]


@dataclass(frozen=True)
class Sandbox:
    launcher: Launcher
    limits: Limits
    workplace: Workplace | Path  # a path is a real folder, to be used as it is
    gpu: Gpu | None = None

    def run(self, planner: Planner, targets: Collection[str], effort: Effort) -> Outcome:
        outcome, skipped, suspects = Outcome(), list[tuple[int, int]](), set[tuple[int, int]]()
        for _ in range(2 * len(targets) + _SPARE_RESTARTS):
            if not (left := set(targets) - outcome.results.keys()):
                break
            stop = self._run_child(planner.plan(left, effort), tuple(skipped), outcome)
            if stop is None:
                break
            place, excess = stop
            where, culprit = (place.step, place.statement), planner.steps[place.step]
            if excess.of == _ALL_CELLS and effort != "lean":
                effort, outcome.ran_out_of_time = "lean", True
            elif excess.of == PROCESS and where not in suspects:
                suspects.add(where)  # earlier code may be the cause, so it must happen again
            elif not isinstance(culprit, Run) and culprit.name in left:
                outcome.results[culprit.name] = _stopped(culprit, excess.reason)
            else:
                skipped.append(where)
                effort = "lean" if len(skipped) >= _STOPS_BEFORE_LEAN else effort
                outcome.add_failure(place.step, Failure(STOPPED, excess.reason))
        for step in planner.steps:
            if not isinstance(step, Run) and step.name in targets:
                unreached = _stopped(step, "was never reached: too many cells were stopped")
                outcome.results.setdefault(step.name, unreached)
        return outcome

    def _run_child(
        self,
        steps: tuple[Run | Target, ...],
        skipped: tuple[tuple[int, int], ...],
        outcome: Outcome,
    ) -> tuple[Place, Excess] | None:
        with self._folder() as (scratch, folder), self.launcher.child() as child:
            writable = scratch.folder if scratch else folder
            job = Job(str(writable), str(folder), self.limits, steps, skipped, self.gpu)
            stop = _watch(self.launcher, child, job, scratch, outcome)
            if scratch and stop and stop[1] == _CRASHED and child.was_killed():
                raise GraderFault("The machine killed student code. It may be short of memory.")
            if scratch and not stop and shutil.disk_usage(scratch.folder).free < 2**20:
                raise GraderFault(f"The disk that holds {scratch.folder.parents[1]} is full.")
        return stop

    @contextmanager
    def _folder(self) -> Iterator[tuple[Scratch | None, Path]]:
        if isinstance(self.workplace, Path):
            yield None, self.workplace.resolve()
            return
        parent = (self.limits.isolation and isolation.scratch_parent()) or self.launcher.home
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as made:
            write_files(Path(made), self.workplace.files)
            (folder := Path(made, self.workplace.folder)).mkdir(parents=True, exist_ok=True)
            yield Scratch(Path(made)), folder


def _stopped(target: Target, reason: str) -> Result:
    failure = Failure(STOPPED, f"Your code {reason}.")
    if isinstance(target, Capture):
        return Captured(failure=failure)
    return Observed((Attempt(stopped=failure),))


def _listen(child: Child, job: Job, messages: "queue.SimpleQueue[Message | None]") -> None:
    """Reads in a thread, so that a child that stops in mid-message cannot hold up the meter."""
    with suppress(OSError), child.outgoing:
        protocol.send(child.outgoing, job)
    most = 6 * sum(len(step.source) + 1 for step in job.steps)
    with child.incoming:
        for _ in range(most + 2):
            if not (message := protocol.receive(child.incoming, Message)):
                break
            messages.put(message)
    messages.put(None)


def _watch(
    launcher: Launcher, child: Child, job: Job, scratch: Scratch | None, outcome: Outcome
) -> tuple[Place, Excess] | None:
    """Adds the child's results to the outcome. Returns where and why it had to be stopped."""
    process = psutil.Process(child.pid)
    messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(child, job, messages), daemon=True).start()
    try:
        ready = messages.get(timeout=_SECONDS_TO_START)
    except queue.Empty:
        ready = None
    if not isinstance(ready, protocol.Ready):
        raise launcher.fault()
    if ready.fault:
        raise GraderFault(f"Could not set up a process for student code. {ready.fault}")
    meter = Meter(process, job.limits, scratch)
    place, next_tick = Place(protocol.FIRST_RUN, 0, -1), time.monotonic() + _TICK
    while True:
        step = job.steps[place.step]
        with suppress(queue.Empty):
            match messages.get(timeout=_TICK):
                case protocol.Started(new) if new > place and 0 <= new.step < len(job.steps):
                    place = new
                    meter.begin_step()
                case protocol.Raised(failure):
                    outcome.add_failure(place.step, failure)
                case Observed() as observed if isinstance(step, Observe) and observed.attempts:
                    outcome.results.setdefault(step.name, observed)
                case Captured() as captured if isinstance(step, Capture):
                    outcome.results.setdefault(step.name, captured)
                case protocol.GpuRuined() if job.gpu:
                    return place, _RUINED_GPU
                case protocol.GpuFull() if job.gpu:
                    raise GraderFault(
                        f"Other processes have filled the memory of GPU {job.gpu.id}. Grade "
                        "again, or set CUDA_VISIBLE_DEVICES= to use the simulated device."
                    )
                case protocol.Finished():
                    return None
                case _:
                    return place, _CRASHED
        if time.monotonic() >= next_tick and messages.empty():
            next_tick = time.monotonic() + _TICK
            if excess := meter.exceeded(_allowances(job, place)):
                return place, excess


def _allowances(job: Job, place: Place) -> dict[str, float]:
    """The seconds allowed to each account that the present statement is charged to."""
    step, seconds = job.steps[place.step], job.limits.seconds
    if isinstance(step, Observe):
        return {step.name: seconds * step.task.seconds / DEFAULT_SECONDS}
    if isinstance(step, Capture):
        return {step.name: seconds * _ALL_CELLS_FACTOR}
    return {str(place): seconds, _ALL_CELLS: seconds * _ALL_CELLS_FACTOR}
