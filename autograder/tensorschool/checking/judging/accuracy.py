"""Scores predicted classes against labels that the answer was never given."""

from msgspec.structs import replace

from tensorschool.checking.model import Attempt, Case, Observation, Task, trials
from tensorschool.checking.values import Array, Fields, Other, describe

PREDICTIONS = "predictions"
_BARELY_LEARNED = 0.3


def scored(
    task: Task, cases: tuple[Case, ...], labels: dict[int, Array], attempt: Attempt
) -> tuple[Attempt, list[str]]:
    """The attempt with its predictions replaced by a band of accuracy, and the exact figures.

    Two sound runs never predict quite the same, but they land in the same band.
    """
    if not labels:
        return attempt, []
    observations, figures = [], []
    for trial, observation in zip(trials(cases), attempt.observations, strict=False):
        if trial.number in labels and isinstance(observation.result, Fields):
            observation, figure = _score(task.rules.accuracy, labels[trial.number], observation)
            figures += figure
        observations.append(observation)
    return replace(attempt, observations=tuple(observations)), figures


def reaches_goal(scored_attempt: Attempt) -> bool:
    results = (observation.result for observation in scored_attempt.observations)
    bands = [result.fields.get("accuracy") for result in results if isinstance(result, Fields)]
    return all(band is None or describe(band).startswith("at least") for band in bands)


def _score(goal: float, labels: Array, observation: Observation) -> tuple[Observation, list[str]]:
    assert isinstance(observation.result, Fields)
    fields, figures = dict(observation.result.fields), []
    predicted = fields.pop(PREDICTIONS, None)
    if isinstance(predicted, Array) and predicted.shape == labels.shape:
        share = (predicted.numbers == labels.numbers).mean()
        figures.append(f"Accuracy on {labels.shape[0]} held-out samples: {share:.1%}.")
        band = f"at least {goal:.0%}" if share >= goal else f"below {goal:.0%}"
        fields["accuracy"] = Other(band if share >= min(goal, _BARELY_LEARNED) else "near chance")
    else:
        fields["accuracy"] = Other(f"not measurable on {describe(predicted)}")
    return replace(observation, result=Fields(fields)), figures
