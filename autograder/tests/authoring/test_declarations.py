"""A declaration takes its chapter's defaults, and a bad one is refused in one line."""

import pytest
import torch

from declaring import declare
from tensorschool import case, prediction
from tensorschool.checking.model import trials
from tensorschool.errors import Refusal

EXAMPLE = case(x=torch.tensor([[1.0, 2.0], [3.0, 4.0]]))


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "chapter.toml"


def checked(**options):
    return declare({"f": lambda x: {"y": x * 2}}, "f", **{"example": EXAMPLE} | options).check()


def test_examples_are_cases():
    assert len(checked(vary=[]).visible.cases) == 1
    assert len(checked(vary=[], example=[EXAMPLE, case(x=torch.ones(1))]).visible.cases) == 2


def test_a_keyword_wins_over_a_default(settings):
    settings.write_text('[defaults]\ndevices = "cpu"\nno_loops = true\nseconds = 30\n')
    check = checked()
    assert not any(trial.on_device for trial in trials(check.visible.cases))
    assert (check.task.rules.no_loops, check.task.seconds) == (True, 30)
    check = checked(devices="both", no_loops=False)
    assert any(trial.on_device for trial in trials(check.visible.cases))
    assert not check.task.rules.no_loops


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"no_loop": True}, "Did you mean `no_loops`"),
        ({"no_loops": "yes"}, "true or false"),
        ({"forbid": "softmax"}, "a list of names"),
        ({"hints": "One hint."}, "a list of strings"),
        ({"vary": ["layouts"]}, '"layout" and "float64"'),
        ({"devices": "gpu"}, '"both" or "cpu"'),
        ({"max_lines": 0}, "above 0"),
        ({"seconds": -1}, "above 0"),
        ({"module": "knn.py"}, 'without ".py"'),
        ({"uses": ["f"]}, "itself"),
        ({"given": ["arange"]}, "no helper"),
        ({"example": torch.ones(2)}, r"case\(x="),
        ({"view_of": "y"}, "no case has that argument.*`x`"),
        ({"in_place": ["x", "y"]}, "`in_place` names `y`"),
        ({"random": ["noise"]}, "no such key"),
        ({"allow": ["arithmetics"]}, "Did you mean `arithmetic`"),
        ({"forbid": ["sofmax"]}, "Did you mean `softmax`"),
        ({"forbid": ["torch.softmax"]}, "write `softmax`"),
        ({"points": 3, "parts": {"y": 1, "device": 1}}, "add up to 2"),
        ({"parts": {"y": 0}}, "above 0"),
        ({"parts": {"device": 1}}, 'Add the part "result"'),
        ({"parts": {"loss": 1}}, "`loss` has nothing to judge.*`y`"),
        ({"parts": {"y": 1, "result": 1}}, "`result` has nothing to judge"),
        ({"parts": {"y": 1, "gradients": 1}}, "`gradients` has nothing to judge"),
        ({"parts": {"y": 1, "no_loops": 1}}, "`no_loops` has nothing to judge"),
        ({"parts": {"y": 1, "device": 1}, "devices": "cpu"}, "`device` has nothing to judge"),
    ],
)
def test_a_bad_declaration(options, words):
    with pytest.raises(Refusal, match=rf"\Af: .*{words}.*\Z"):
        checked(**options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[defaults]\npoints = 2", "belongs in a call of `exercise`"),
        ("[defaults]\ndevice = 'cpu'", "Did you mean `devices`"),
        ("[defaults]\nvary = 'layout'", "a list"),
        ("defaults = 1", "not a table"),
        ("[defaults", "not valid TOML"),
    ],
)
def test_bad_defaults(settings, text, words):
    settings.write_text(text)
    with pytest.raises(Refusal, match=f"chapter.toml.*{words}"):
        checked()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"point": 1}, "`points`"), ({"points": "2"}, "a number"), ({"mistakes": [3]}, "a pair")],
)
def test_a_bad_prediction(options, words):
    with pytest.raises(Refusal, match=words):
        eval("declare('guess', **options)", {"declare": prediction, "guess": 3, "options": options})
