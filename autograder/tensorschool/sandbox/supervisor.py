"""Gets an attempt for every exercise of a notebook, whatever its code does.

When a child has to be stopped, another one carries on without the part that was to blame.
"""

import queue
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tensorschool.checking.judging.exceptions import STOPPED
from tensorschool.checking.model import DEFAULT_SECONDS, Attempt, Failure
from tensorschool.checking.records import digest
from tensorschool.notebook import code
from tensorschool.sandbox import protocol
from tensorschool.sandbox.launcher import Child, GraderFault, Launcher
from tensorschool.sandbox.meter import PROCESS, Excess, Meter
from tensorschool.sandbox.protocol import Job, Limits, Message, Observe, Place, Run

_TICK = 0.05
_SECONDS_TO_START = 300
_SPARE_RESTARTS = 12
_STOPS_BEFORE_LEAN = 3
_ALL_CELLS = "all cells"
_ALL_CELLS_FACTOR = 3  # together, the cells get this many times one statement's time

Step = Run | Observe
Attempts = dict[str, tuple[Attempt, ...]]


@dataclass(frozen=True)
class Outcome:
    attempts: Attempts
    stops: list[str]  # what befell cells other than checks


@dataclass(frozen=True)
class _Stop:
    place: Place
    excess: Excess


def supervise(
    launcher: Launcher,
    steps: list[Step],
    given: tuple[str, ...],
    limits: Limits,
    workplace: Path | Mapping[str, bytes],
) -> Outcome:
    """`workplace` is the folder to run in, or the files to put in a scratch folder."""
    names = [step.task.name for step in steps if isinstance(step, Observe)]
    outcome = Outcome({}, [])
    skipped: list[tuple[int, int]] = []
    suspects: set[tuple[int, int]] = set()
    lean = False
    for _ in range(2 * len(names) + _SPARE_RESTARTS):
        if len(outcome.attempts) == len(names):
            break
        plan = _plan(steps, given, outcome.attempts, lean)
        with _folder(launcher, workplace) as folder, launcher.child() as child:
            job = Job(str(folder), limits, plan, tuple(skipped))
            scratch = None if isinstance(workplace, Path) else folder
            stop = _watch(launcher, child, job, scratch, outcome.attempts)
        if stop is None:
            break
        where, culprit = (stop.place.step, stop.place.statement), steps[stop.place.step]
        if stop.excess.of == _ALL_CELLS and not lean:
            lean = True
            outcome.stops.append("The cells took too long, so only those that answers need ran.")
        elif stop.excess.of == PROCESS and where not in suspects:
            suspects.add(where)  # it may be the legacy of what ran before, so it must recur
        elif isinstance(culprit, Observe):
            outcome.attempts.setdefault(culprit.task.name, _stopped(stop.excess.reason))
        else:
            skipped.append(where)
            lean |= len(skipped) >= _STOPS_BEFORE_LEAN
            first_line = culprit.source.strip().partition("\n")[0][:60]
            outcome.stops.append(f"The cell that begins `{first_line}` {stop.excess.reason}.")
    for name in names:
        outcome.attempts.setdefault(
            name, _stopped("was never reached: too many cells were stopped")
        )
    return Outcome(outcome.attempts, list(dict.fromkeys(outcome.stops)))


def _stopped(reason: str) -> tuple[Attempt, ...]:
    return (Attempt(stopped=Failure(STOPPED, f"Your code {reason}.")),)


def _plan(
    steps: list[Step], given: tuple[str, ...], done: Attempts, lean: bool
) -> tuple[Step, ...]:
    """Leaves out the lesson's own cells that no answer needs and, if `lean`, the student's too."""
    texts, wanted = [], []
    for index, step in enumerate(steps):
        if isinstance(step, Observe):
            texts.append(step.task.name)
            wanted += [index] if step.task.name not in done else []
        else:
            texts.append(step.source)
            own = not step.answers and digest(step.source) not in given
            has_magic = "get_ipython" in code.analyse(step.source).reads
            wanted += [index] if own and (has_magic or not lean) else []
    plan: list[Step] = []
    for step, text in zip(steps, code.trimmed(texts, wanted), strict=True):
        if isinstance(step, Run):
            plan.append(Run(text, step.answers))
        else:
            plan.append(Run("") if step.task.name in done else step)
    return tuple(plan)


@contextmanager
def _folder(launcher: Launcher, workplace: Path | Mapping[str, bytes]) -> Iterator[Path]:
    if isinstance(workplace, Path):
        yield workplace.resolve()
        return
    with tempfile.TemporaryDirectory(dir=launcher.home, ignore_cleanup_errors=True) as scratch:
        for name, content in workplace.items():
            with suppress(OSError):  # a file's name may also be a folder's
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
        yield Path(scratch)


def _listen(child: Child, job: Job, messages: "queue.SimpleQueue[Message | None]") -> None:
    """Reads in a thread, so that a child that stops in mid-message cannot hold up the meter."""
    with suppress(OSError), child.outgoing:
        protocol.send(child.outgoing, job)
    most = 4 * sum(len(step.source) + 1 if isinstance(step, Run) else 1 for step in job.steps)
    with child.incoming:
        for _ in range(most + 2):
            if not (message := protocol.receive(child.incoming, Message)):
                break
            messages.put(message)
    messages.put(None)


def _watch(
    launcher: Launcher, child: Child, job: Job, scratch: Path | None, attempts: Attempts
) -> _Stop | None:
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
                case protocol.Observed(observed) if isinstance(step, Observe) and observed:
                    attempts.setdefault(step.task.name, observed)
                case protocol.Finished():
                    return None
                case _:
                    return _Stop(place, Excess(PROCESS, "crashed or ended Python"))
        if time.monotonic() >= next_tick and messages.empty():
            next_tick = time.monotonic() + _TICK
            if excess := meter.exceeded(_allowances(job, place)):
                return _Stop(place, excess)


def _allowances(job: Job, place: Place) -> dict[str, float]:
    step, seconds = job.steps[place.step], job.limits.seconds
    if isinstance(step, Observe):
        return {step.task.name: seconds * step.task.seconds / DEFAULT_SECONDS}
    return {str(place): seconds, _ALL_CELLS: seconds * _ALL_CELLS_FACTOR}
