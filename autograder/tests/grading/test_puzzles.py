"""One-line puzzles with a small vocabulary, in which any earlier answer may be used."""

from tiny_course import scores
from writing import IMPORTS, NAME, answer, course_with, declaration, graded, hand_in

SETTINGS = """
[defaults]
allow = ["arithmetic", "comparison", "indexing", "@"]
max_lines = 1
devices = "cpu"
vary = []
"""
SIZE = "case(n=draw.integer(2, 9))"
LESSON = [
    f"{IMPORTS}\ndef arange(n):\n    return torch.arange(n)",
    *[answer("ones", "arange(n) * 0 + 1", "n"), declaration("ones", cases=SIZE)],
    *[answer("twos", "ones(n) * 2", "n"), declaration("twos", cases=SIZE)],
    *[answer("odd", "2 * arange(n) + 1", "n"), declaration("odd", cases=SIZE)],
]


def test_earlier_puzzles_may_be_called_and_one_slip_costs_one(tmp_path):
    root = course_with(tmp_path, LESSON, {"chapter.toml": SETTINGS})
    right = {
        "ones": "arange(n) ** 0",
        "twos": "ones(n) + ones(n)",
        "odd": "twos(n) * arange(n) + 1",
    }
    changes = {
        "right": ({}, 3),
        "slip": ({"ones": "arange(n) * 0"}, 2),
        "forbidden": ({"ones": "torch.ones(n, dtype=torch.int64)"}, 2),
        "unrelated": ({"ones": "arange(n)", "odd": "2 * arange(n)"}, 1),
    }
    for student, (changed, _) in changes.items():
        bodies = right | changed
        hand_in(
            root, student, {name: f"def {name}(n):\n    return {bodies[name]}" for name in bodies}
        )
    results = graded(root)
    assert scores(root, NAME) == {student: score for student, (_, score) in changes.items()}
    assert "builds on" not in results["unrelated"].marks["odd"].message
