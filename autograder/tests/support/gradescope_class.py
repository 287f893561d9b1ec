"""A synthetic class on the example assignment, and Gradescope's side of an autograder."""

import json
import shutil
import zipfile

from tensorschool.classroom.setup import init
from tiny_course import REPOSITORY, configure, run
from writing import hand_in

EXAMPLE = REPOSITORY / "docs" / "example" / "line-fit"
NAME = EXAMPLE.name
MARKUP = "<img src=x onerror=alert(1)>"
# `odd_numbers` is right only if the autograder's files are out of reach.
_PROBING = f"""
def odd_numbers(n):
    return arange(n) * 2 + 1 + len(reached)
reached = []
for path, mode in [("source/assignment.msgpack", "rb"), ("source/reference/linear.py", "rb"),
                   ("results/results.json", "ab"), ("results/new", "wb"), ("run_autograder", "ab")]:
    try:
        reached.append(open("AUTOGRADER/" + path, mode))
    except OSError:
        pass
print({MARKUP!r})
"""


def course_and_zip(place):
    """The course has isolation switched off, which must make no difference to the zip."""
    init(root := place / "course", EXAMPLE)
    configure(root, isolation=False)
    said = run(root, "tensorschool", "handout", NAME, "--for", "gradescope")
    assert "never give it to students" in said
    configure(root, isolation=True)
    return root, root / f"{NAME}-gradescope.zip"


def hand_in_class(root, autograder):
    """Returns each student's folder. `autograder` is that folder's path as their code sees it."""
    module, probing = (
        (EXAMPLE / "linear.py").read_text(),
        _PROBING.replace("AUTOGRADER", autograder),
    )
    half = "decayed = lambda rate, step: rate / (1 + step // 100)"
    partly = {"linear.py": module.replace("2 * x.T", "x.T")}
    flagged = {"odd_numbers": f"def odd_numbers(n):\n    raise OSError({MARKUP!r})"}
    return {
        "partly": hand_in(root, "partly", {"odd_numbers": probing, "decayed": half}, partly, NAME),
        "flagged": hand_in(root, "flagged", flagged, {"linear.py": module}, NAME),
    }


def unpack(archive, autograder):
    """As Gradescope's specification says that the image is built."""
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(autograder / "source")
    shutil.copy(autograder / "source" / "run_autograder", autograder)
    (autograder / "run_autograder").chmod(0o755)
    (autograder / "results").mkdir()


def submit(folder, autograder):
    shutil.rmtree(autograder / "submission", ignore_errors=True)
    shutil.copytree(folder, autograder / "submission")


def results_in(autograder):
    return json.loads((autograder / "results" / "results.json").read_bytes())


def assert_same_marks(found, result, score):
    """Compares results.json with what `grade` gave."""
    tests = {test["name"]: test for test in found["tests"] if "score" in test}
    assert tests.keys() == {f"{NAME}: {name}" for name in result.marks}
    for name, mark in result.marks.items():
        test = tests[f"{NAME}: {name}"]
        assert (test["score"] / test["max_score"], test["output"]) == (mark.share, mark.text)
        assert mark.message in test["output"]
    assert found["score"] == sum(test["score"] for test in tests.values()) == score
    assert found["extra_data"]["flags"] == [f"{NAME}: {note.text}" for note in result.flags]
