"""Declares an exercise outside a notebook."""

from tensorschool.authoring.exercises import exercise, prediction
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.observing.observe import observe


def declare(namespace, name, **options):
    """Calls `exercise` as a cell of a notebook with this namespace does."""
    return eval("declare(name, **options)", namespace, {"declare": exercise} | locals())


class Judged:
    def __init__(self, reference, cases, driver=None, mistakes=(), **options):
        self.exercise = declare({"answer": reference}, "answer", **options)
        self.exercise.cases(cases)
        if driver:
            self.exercise.driver(driver)
        self.exercise.mistakes = list(mistakes)
        self.check = self.exercise.check()

    def __call__(self, answer):
        return judge(self.check, observe(answer, self.check.task, self.check.visible.cases))

    def passes(self, answer):
        verdict = self(answer)
        assert verdict.status == "passed", said(verdict)

    def fails(self, answer, *words):
        verdict = self(answer)
        assert verdict.status == "failed"
        for word in words:
            assert word in said(verdict)
        return verdict


class Predicted(Judged):
    def __init__(self, value, mistakes=()):
        namespace = {"answer": value, "prediction": prediction, "mistakes": mistakes}
        eval("prediction('answer', mistakes=mistakes)", namespace)
        self.check = namespace["_tensorschool_exercises"]["answer"].check()


def said(verdict):
    return " ".join([verdict.message, *verdict.details])
