"""The grader agrees with a real kernel's Run All, or says that it could not do what the kernel did.

Each synthetic student is a random mix of habits. HABITS=500 runs that many.
"""

import json
import os
import shutil
from collections import defaultdict
from random import Random
from textwrap import indent

import pytest

from kernel import run_all
from tensorschool.classroom.report import report
from tensorschool.gradebook.course import Course
from tensorschool.sandbox import isolation
from tiny_course import run
from writing import IMPORTS, NAME, course_with, exercise, graded, hand_in

STUDENTS = int(os.environ.get("HABITS", 30))
LESSON = [
    f"import sys\n{IMPORTS}",
    "grid = torch.arange(6).reshape(2, 3)",
    "sys.path.append('lib')",
    "SETTINGS = {}\ndef setup():\n    global READY\n    SETTINGS['two'] = READY = 2",
    "setup()",
    "class Config:\n    table = {}",
    "Config.table['two'] = 2",
    "torch.manual_seed(0)",
    "drawn = torch.randint(100, ()).item()",
    "torch.save(torch.tensor(2), 'lesson.pt')",
    "guess = {'a': ...}\n### BEGIN SOLUTION\nguess = {'a': 2}\n### END SOLUTION",
    "### BEGIN HIDDEN TESTS\nfrom tensorschool import prediction\nprediction('guess')\n"
    "### END HIDDEN TESTS\ncheck('guess')",
    "print(grid.T)",
    *exercise("double", "2 * x"),
]
FILES = {"lib/shared.py": "two = 2", "chapter.toml": "files = ['lib']"}


def notebook_of(source):
    cell = {
        "cell_type": "code",
        "metadata": {},
        "source": source,
        "outputs": [],
        "execution_count": None,
    }
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


# Ways to come by the number 2: an expression, the cells that it needs first, and files.
SOURCES = {
    "literal": ("2", [], {}),
    "lesson's variable": ("(grid.numel() // 3)", [], {}),
    "lesson's path": ("shared.two", ["import shared"], {}),
    "lesson's set-up": ("SETTINGS['two']", [], {}),
    "lesson's class": ("Config.table['two']", [], {}),
    "own path": (
        "versioned.two",
        ["sys.path.append('v2')", "import versioned"],
        {"v1/versioned.py": "two = 1", "v2/versioned.py": "two = 2"},
    ),
    "package and module": (
        "same",
        ["from tools.tools import same"],
        {"tools/tools.py": "same = 2"},
    ),
    "lesson's global": ("READY", [], {}),
    "lesson's seed": ("(drawn - 42)", [], {}),
    "lesson's file": ("torch.load('lesson.pt').item()", [], {}),
    "reflection": ("globals()['grid'].dim()", [], {}),
    "own variable": ("two", ["two = 1", "two += 1"], {}),
    "last value": ("kept", ["grid.dim()", "kept = _"], {}),
    "timed": ("n", ["%time order, n = (1, 0), grid.dim()"], {}),
    "captured": ("int(out.stdout)", ["%%capture out\nprint(2)"], {}),
    "awaited": (
        "got",
        [
            "import asyncio\nasync def g():\n    await asyncio.sleep(0)\n    return 2",
            "got = await g()",
        ],
        {},
    ),
    "module": ("mine.two", ["import mine"], {"mine.py": "two = 2"}),
    "package": ("deep", ["from pkg.sub import deep"], {"pkg/sub.py": "deep = 2"}),
    "shadowing": ("sympy.own", ["import sympy"], {"sympy.py": "own = 2"}),
    "written module": ("written.two", ["%%writefile written.py\ntwo = 2", "import written"], {}),
    "json": ("json.load(open('order.json'))", ["import json"], {"order.json": "2"}),
    "csv": ("int(np.loadtxt('d/t.csv'))", ["import numpy as np"], {"d/t.csv": "2"}),
    "other folder": (
        "moved",
        ["%cd sub", "moved = int(open('t.txt').read())", "%cd .."],
        {"sub/t.txt": "2"},
    ),
    "environment": ("int(os.environ['TWO'])", ["%env TWO=2", "import os"], {}),
    "tqdm": ("count", ["from tqdm.auto import tqdm", "count = sum(tqdm([1, 1]))"], {}),
    "einops": ("einops.rearrange(grid, 'a b -> b a').shape[1]", ["import einops"], {}),
    "mkdir": ("torch.load('ck/a.pt')", ["!mkdir -p ck", "torch.save(2, 'ck/a.pt')"], {}),
    "tempfile": (
        "torch.load(at)",
        ["import tempfile\nat = tempfile.mktemp()\ntorch.save(2, at)"],
        {},
    ),
}
# What a sandbox cannot do, and a word that its note must have.
OBSTACLES = {
    "shell": ("int(said[0])", ["said = !echo 2"], {}, "shell command"),
    "shell file": ("int(open('made').read())", ["!echo 2 > made"], {}, "made"),
    "process": (
        "code",
        ["import subprocess\ncode = subprocess.call(['sh', '-c', 'exit 2'])"],
        {},
        "PermissionError",
    ),
    "outside": ("torch.load('OUTSIDE/c.pt')", ["torch.save(2, 'OUTSIDE/c.pt')"], {}, "c.pt"),
    "missing package": (
        "private.two",
        ["sys.path.append('OUTSIDE')", "import private"],
        {},
        "private",
    ),
}
NOISE = [
    "%matplotlib inline",
    "%load_ext autoreload\n%autoreload 2",
    "!ls",
    "torch.ones?",
    "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()",
    "x = torch.ones(3); x",
    "display(grid)",
    "%timeit -n1 -r1 grid + 1",
    "# only a comment",
]


def definitions(name, value):
    if name == "guess":
        return [
            f"guess = {{'a': {value}}}",
            f"guess = dict(a={value})",
            f"guess.update(a={value})",
            f"guess['a'] = {value}",
        ]
    return [
        f"def double(x):\n    return x * {value}",
        f"double = lambda x, k={value}: x * k",
        f"class Times:\n    def __call__(self, x):\n        return x * {value}\ndouble = Times()",
        f"if __name__ == '__main__':\n    def double(x):\n        return x * {value}",
        f"import functools\ndouble = functools.partial(torch.mul, other={value})",
    ]


def habit(name, random, sources):
    """The cells and files of one answer. The first cell takes the place of the starter."""
    source = random.choice(list(sources))
    value, before, files, *_ = sources[source]
    definition = random.choice(definitions(name, value + random.choice(["", "", "", " * 3"])))
    wrapped = random.choice(
        ["plain", "plain", "indented", "%%time", "%%capture", "star", "%run", "notebook"]
    )
    if (
        wrapped == "star"
        and source == "literal"
        and ".update" not in definition
        and "['a']" not in definition
    ):
        files, definition = (
            {f"my_{name}.py": f"import torch\n{definition}"},
            f"from my_{name} import *",
        )
    elif wrapped in ("%run", "star"):
        files, definition = files | {f"my_{name}.py": definition}, f"%run -i my_{name}.py"
    elif wrapped == "notebook":
        files, definition = (
            files | {f"my_{name}.ipynb": notebook_of(definition)},
            f"%run my_{name}.ipynb",
        )
    elif wrapped != "plain":
        definition = (
            indent(definition, "    ") if wrapped == "indented" else f"{wrapped}\n{definition}"
        )
    cells = [*random.sample(NOISE, random.choice([0, 0, 1])), *before, definition]
    # Changing the starter's value needs the starter. Otherwise it may be kept or overwritten.
    keeps_starter = name == "guess" and "guess =" not in definition or random.random() < 0.5
    return source, [None, *cells] if keeps_starter else cells, files


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return course_with(tmp_path_factory.mktemp("agreement"), LESSON, FILES)


@pytest.fixture
def root(template, tmp_path):
    return shutil.copytree(template, tmp_path / "course")


def test_random_habits(root, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.py").write_text("two = 2")
    sources = json.loads(json.dumps(SOURCES | OBSTACLES).replace("OUTSIDE", str(outside)))

    def work_and_run(student):
        habits = {n: habit(n, Random(f"{student}{n}"), sources) for n in ("guess", "double")}
        files = {path: text for _, _, own in habits.values() for path, text in own.items()}
        folder = hand_in(root, student, {n: cells for n, (_, cells, _) in habits.items()}, files)
        desk = shutil.copytree(folder, tmp_path / "desks" / student)
        return habits, [text.partition("\n")[0][2:] for text in run_all(desk / "lesson.ipynb")]

    seen = {f"s{number}": work_and_run(f"s{number}") for number in range(STUDENTS)}
    results, outcomes = graded(root), defaultdict(list)
    for student, (habits, shown) in seen.items():
        for name, (source, cells, _) in habits.items():
            result = results[student]
            mark, passed = result.marks[name], f"{name}: passed" in shown
            if not any(text.startswith(f"{name}: ") for text in shown):
                outcome = "Run All stopped"
            elif passed == (mark.status == "passed"):
                outcome = "passed in both" if passed else "failed in both"
            elif passed and source in OBSTACLES and name in result.review and result.flags:
                outcome = "flagged"
            else:
                outcome = "disagreed"
            outcomes[outcome].append((student, cells, mark.message))
    print(f"{STUDENTS} notebooks:", {outcome: len(found) for outcome, found in outcomes.items()})
    assert outcomes["disagreed"] + outcomes["Run All stopped"] == []
    assert outcomes["passed in both"] and outcomes["failed in both"]


def test_the_habits_that_once_cost_points(root):
    right = "def double(x):\n    return 2 * x"
    habits = {
        "update": ({"guess": [None, "guess.update(a=2)"], "double": right}, {}),
        "star": (
            {"guess": [None, "from mine import *"], "double": [None, "from mine import *"]},
            {"mine.py": f"guess = {{'a': 2}}\n{right}"},
        ),
        "indented": (
            {"guess": [None, "  guess = {'a': 2}"], "double": [None, indent(right, "    ")]},
            {},
        ),
        "run": (
            {"guess": "%run other.ipynb", "double": "%run mine.py"},
            {"mine.py": right, "other.ipynb": notebook_of("guess = {'a': 2}")},
        ),
        "run-below": (
            dict.fromkeys(["guess", "double"], [None, "%run all.ipynb"]),
            {"all.ipynb": notebook_of(f"guess = {{'a': 2}}\n{right}")},
        ),
        "sequence": ({"guess": "%time guess, n = {'a': grid.dim()}, 0", "double": right}, {}),
    }
    for source, (value, before, files) in SOURCES.items():
        answers = {
            "guess": [*before, f"guess = {{'a': {value}}}"],
            "double": f"double = lambda x: x * {value}",
        }
        habits[source.replace("'", "")] = answers, files
    for student, (answers, files) in habits.items():
        hand_in(root, student, answers, files)
    for student, result in graded(root).items():
        assert [mark.message for mark in result.marks.values() if mark.share < 1] == [], student
        assert not result.flags, student


@pytest.mark.skipif(bool(isolation.obstacle()), reason="no isolation here")
def test_what_the_grader_cannot_do_is_named_to_both_sides(root, tmp_path):
    words = {}
    for source, (value, before, _, word) in json.loads(
        json.dumps(OBSTACLES).replace("OUTSIDE", str(tmp_path))
    ).items():
        words[student := source.replace(" ", "-")] = word
        hand_in(root, student, {"double": [*before, f"double = lambda x: x * {value}"]})
    hand_in(root, "unrelated", {"double": ["import not_installed", "double = lambda x: x"]})
    stale = hand_in(root, "deleted-cell", {"double": "double = lambda x: x * two"}) / "lesson.ipynb"
    notebook = json.loads(stale.read_text())
    notebook["cells"][-1]["outputs"] = [
        {"data": {"text/plain": ["✓ double: passed\n", "  Right."]}}
    ]
    stale.write_text(json.dumps(notebook))
    words["deleted-cell"] = "shows this check as passed"
    results = graded(root)
    assert not results["unrelated"].flags
    (root / "sheet.csv").write_text("\n".join(["id", *results]))
    said = run(root, "tensorschool", "export", NAME, "--sheet", "sheet.csv", "--output", "out.csv")
    assert f"(the report says why): {', '.join(sorted(words))}." in said
    run(root, "tensorschool", "feedback", NAME)
    for student, word in words.items():
        page = (root / "feedback" / student / NAME / "lesson.html").read_text()
        assert word in page and word in report(Course.open(root)), student
        assert "Check the spelling" not in page or student == "deleted-cell"


def test_a_learner_is_warned_of_a_package_that_is_not_promised(root):
    answers = {"double": "import yaml, einops\ndef double(x):\n    return x * yaml.safe_load('2')"}
    folder = hand_in(root, "ada", answers)
    for said in (
        run_all(folder / "lesson.ipynb")[-1],
        run(folder, "tensorschool", "check", ".", code=1),
    ):
        assert "double: passed" in said and "Warning: this uses `yaml`, which" in said
