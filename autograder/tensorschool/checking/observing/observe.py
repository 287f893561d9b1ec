"""Runs an answer on cases and notes what it did. The only step that runs beside student code."""

import io
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stderr, redirect_stdout
from functools import cache, partial
from itertools import compress, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from tensorschool.checking import devices
from tensorschool.checking.devices import simulated_cuda
from tensorschool.checking.devices.backends import Backend, Simulated
from tensorschool.checking.devices.simulated_tensors import tensors_in
from tensorschool.checking.devices.simulator import simulation
from tensorschool.checking.judging import exceptions, predictions
from tensorschool.checking.judging.distributions import CALLS, as_draws
from tensorschool.checking.model import Attempt, Case, Failure, Observation, Task, Trial, trials
from tensorschool.checking.observing import drivers, modules, state
from tensorschool.checking.observing.capture import LONGEST_TEXT, Live, capture, clean_text, memory
from tensorschool.checking.observing.learner_code import (
    DRIVER_FILE,
    failure_of,
    helpers_of,
    is_learners,
    is_starter,
    names_in,
)
from tensorschool.checking.observing.rebuild import rebuild
from tensorschool.checking.observing.watch import Watch
from tensorschool.checking.values import Value
from tensorschool.errors import Refusal

_IN_PLACE_OF_CUDA = Simulated("the simulated device (CUDA lacks an operation that your code uses)")


def observe_in(
    namespace: Mapping[str, Any], task: Task, cases: tuple[Case, ...], folder: Path
) -> Attempt:
    """Observes the answer in a notebook's namespace, or in the task's module in `folder`."""
    if task.module:
        return _observe_module(folder / f"{task.module}.py", task, cases)
    if task.name not in namespace:
        return Attempt(blank=f"`{task.name}` is not defined yet. Run the cell that defines it.")
    with devices.as_at_grading(namespace):
        return observe(namespace[task.name], task, cases)


def _observe_module(file: Path, task: Task, cases: tuple[Case, ...]) -> Attempt:
    if not file.is_file():
        message = f"`{file.name}` is missing. It must be in the same folder as the notebook."
        return Attempt(stopped=Failure(exceptions.STOPPED, message))
    with modules.fresh_imports(file.parent):
        try:
            with state.undisturbed(), redirect_stdout(_Printed()), redirect_stderr(_Printed()):
                state.reset(0)
                namespace = vars(modules.load(file))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return Attempt(stopped=failure_of(error))
        if task.name not in namespace:
            return Attempt(blank=f"`{file.name}` does not define `{task.name}`. Add it, and save.")
        return observe(namespace[task.name], task, cases)


def observe(answer: Any, task: Task, cases: tuple[Case, ...]) -> Attempt:
    if task.prediction:
        return _observe_prediction(answer, task)
    named = names_in(answer).union(helpers_of(answer)) if task.uses else ()
    attempt = _observe_code(answer, task, cases)
    return replace(attempt, builds_on=tuple(name for name in task.uses if name in named))


def _observe_code(answer: Any, task: Task, cases: tuple[Case, ...]) -> Attempt:
    backend = devices.for_checks()
    if error := backend.lasting_error():
        raise Refusal(f"Code that ran earlier failed on the GPU ({error}). {exceptions.RESTART}")
    if isinstance(backend, Simulated):
        return _observe_simulated(answer, task, cases, backend)
    attempt = _observe_trials(answer, task, cases, backend)
    # The verdict must be the one that a grader without a GPU gives.
    on_device = compress(attempt.observations, (trial.on_device for trial in trials(cases)))
    if any(exceptions.is_device_gap(seen.failure) for seen in on_device):
        return _observe_trials(answer, task, cases, _IN_PLACE_OF_CUDA)
    return attempt


def _observe_simulated(
    answer: Any, task: Task, cases: tuple[Case, ...], backend: Backend
) -> Attempt:
    if _asks_for_a_gpu(answer, cases):
        # On a machine with a GPU the reply is yes in the CPU's trials too.
        with simulation(), simulated_cuda.reporting_a_gpu(to=is_learners):
            attempt = _observe_trials(answer, task, cases, backend)
        failures = [seen.failure for seen in attempt.observations if seen.failure]
        # Any other exception may come from a part of CUDA that is not simulated.
        if all(map(exceptions.is_certain_on_cuda, failures)):
            return replace(attempt, told_of_gpu=True)
    return _observe_trials(answer, task, cases, backend)


def _asks_for_a_gpu(answer: object, cases: tuple[Case, ...]) -> bool:
    uses_device = any(trial.on_device for trial in trials(cases))
    return uses_device and not simulated_cuda.QUESTIONS_ABOUT_GPUS.isdisjoint(names_in(answer))


def _observe_trials(answer: Any, task: Task, cases: tuple[Case, ...], backend: Backend) -> Attempt:
    watch = Watch(task, answer)
    observations: list[Observation] = []
    with state.undisturbed():
        for on_device, group in groupby(trials(cases), lambda trial: trial.on_device):
            if any(observation.failure for observation in observations):
                break
            with backend.entered() if on_device else nullcontext(torch.device("cpu")) as device:
                for trial in group:
                    watching = watch.over_one_trial() if task.rules.on_code else nullcontext()
                    try:
                        seen = _observe_trial(answer, task, trial, backend, device, watching)
                    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
                        seen = Observation(failure=failure_of(error))  # while making the inputs
                    # A GPU reports an error late, and every later trial would fail with it.
                    if ruin := backend.lasting_error():
                        seen = replace(seen, failure=seen.failure or Failure("RuntimeError", ruin))
                    observations.append(seen)
                    watch.end_trial(trial.case, observations[-1].result)
                    if blank := _placeholder(task, observations[0]):
                        return Attempt(blank=blank)
                    if ruin:
                        break
    untouched = is_starter(answer, task)
    return Attempt(tuple(observations), watch.breaches(), backend.name, untouched=untouched)


def _observe_prediction(answer: object, task: Task) -> Attempt:
    if predictions.is_blank(answer):
        return Attempt(blank="Replace `...` with your prediction, and run that cell again.")
    try:
        return Attempt((Observation(predictions.seal(task.name, answer)),))
    except Exception as error:
        return Attempt(stopped=failure_of(error))


def _placeholder(task: Task, observation: Observation) -> str:
    failure = observation.failure
    # torch raises NotImplementedError too, but always with a message.
    if failure and failure.kind == "NotImplementedError" and not failure.message:
        then = "save the file" if task.module else "run that cell again"
        return f"Replace `raise NotImplementedError()` with your code, and {then}."
    return ""


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, LONGEST_TEXT - self.tell())])
        return len(text)

    def close(self) -> None:
        """An answer that closes its output must not take the text with it."""


def _observe_trial(
    answer: Any,
    task: Task,
    trial: Trial,
    backend: Backend,
    device: torch.device,
    watching: AbstractContextManager[None],
) -> Observation:
    state.reset(trial.number)
    rules, printed = task.rules, _Printed()
    live: dict[str, list[Live]] = {name: [] for name in trial.case.arguments}
    arguments = {name: rebuild(v, device, live[name]) for name, v in trial.case.arguments.items()}
    before = {name: capture(value) for name, value in arguments.items()}
    # Holding the old memory stops the allocator from handing it to the result.
    held = [part.detach() for part in tensors_in(live.values())]
    addresses = {name: [memory(part) for part in live[name]] for name in rules.in_place}
    if task.driver:
        call = partial(_driver(task.driver), answer, **arguments)
    else:
        call = partial(_call, answer, *arguments.values())
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            with watching:
                returned = call()
            result = capture(returned, live)
            after = {name: capture(value) for name, value in arguments.items()}
            if rules.random:
                later = [capture(call()) for _ in range(CALLS - 1)]
                result = as_draws(result, later, rules.random)
            gradients = _gradients(returned, live) if rules.graph == "kept" else {}
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        failure = failure_of(error)
        if trial.on_device and backend.does_not_simulate(error):
            failure = replace(failure, kind=exceptions.NOT_SIMULATED)
        return Observation(failure=failure, printed=clean_text(printed.getvalue()))
    del held
    return Observation(
        result,
        changed={n: v for n, v in after.items() if n in rules.in_place or _differs(before[n], v)},
        replaced=tuple(n for n, old in addresses.items() if old != [memory(p) for p in live[n]]),
        gradients=gradients,
        printed=clean_text(printed.getvalue()),
    )


def _call(answer: Any, *arguments: object) -> Any:
    return answer(*arguments)


def _differs(before: Value, after: Value) -> bool:
    return before != after and repr(before) != repr(after)  # a Python nan never equals itself


def _gradients(returned: object, live: dict[str, list[Live]]) -> dict[str, Value]:
    """Each tracked argument's gradient. Outputs get unequal weights: equal ones hide mistakes."""
    parts = returned.values() if isinstance(returned, dict) else [returned]
    outputs = [output for output in tensors_in(parts) if output.requires_grad]
    weights = [
        torch.arange(1, out.numel() + 1, device=out.device).cos().to(out.dtype).view(out.shape)
        for out in outputs
    ]
    gradients = {}
    for name, made in live.items():
        inputs = [tensor for tensor in tensors_in(made) if tensor.requires_grad]
        if inputs and outputs:
            found = torch.autograd.grad(
                outputs, inputs, weights, retain_graph=True, materialize_grads=True
            )
            gradients[name] = capture(found[0] if len(found) == 1 else found)
    return gradients


@cache
def _driver(source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"torch": torch, "nn": torch.nn, "np": np}
    namespace |= {"F": torch.nn.functional} | {n: getattr(drivers, n) for n in drivers.__all__}
    defined: dict[str, Callable[..., Any]] = {}
    exec(compile(source, DRIVER_FILE, "exec"), namespace, defined)
    (driver,) = defined.values()
    return driver
