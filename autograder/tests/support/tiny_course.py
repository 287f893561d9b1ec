"""A two-lesson chapter that grades in a moment, and ways to hand in work on it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.api import Gradebook

from tensorschool.gradebook import results
from tensorschool.gradebook.course import Course

REPOSITORY = Path(__file__).parents[3]
CHAPTER = "01-tiny"
FULL = 5  # four exercises in the first lesson and one in the second; the written one is by hand

RIGHT = {
    "double": "def double(x):\n    return x + x",
    "flip": "def flip(x):\n    turned = x.transpose(0, 1)\n    return turned",
    "scale": "def scale(x):\n    return x * FACTOR",
    "guess": "guess = (3, 2)",
    "negate": "def negate(x):\n    return 0 - x",
}


def exercise_cells(name, body, mistake="x"):
    answer = f"def {name}(x):\n    ### BEGIN SOLUTION\n    return {body}\n    ### END SOLUTION"
    declaration = f"""### BEGIN HIDDEN TESTS
from tensorschool import case, exercise
task = exercise("{name}", hints=["First hint.", "Second hint."])
@task.cases
def secret_generator(draw):
    yield case(x=draw.floats(2, 3))
task.mistake("A known mistake in {name}.")(lambda x: {mistake})
### END HIDDEN TESTS
check("{name}")"""
    return [
        new_markdown_cell(f"Write `{name}`."),
        new_code_cell(answer),
        new_code_cell(declaration),
    ]


def write_solutions(folder):
    imports = "import torch\nfrom tensorschool import check, hint, progress"
    first = [
        new_markdown_cell("# First\n\n## Arithmetic"),
        new_code_cell(imports),
        new_code_cell("FACTOR = 7"),
        new_code_cell("demonstration = torch.ones(3)"),
        *exercise_cells("double", "torch.mul(x, 2)", "x * x"),
        *exercise_cells("flip", "x.T"),
        *exercise_cells("scale", "FACTOR * x"),
        new_code_cell("guess = ...\n### BEGIN SOLUTION\nguess = [3, 2]\n### END SOLUTION"),
        new_code_cell(
            "### BEGIN HIDDEN TESTS\nfrom tensorschool import prediction\nprediction('guess')\n"
            '### END HIDDEN TESTS\ncheck("guess")'
        ),
        new_markdown_cell("Why?"),
        new_markdown_cell(
            "### BEGIN SOLUTION\nThe model answer.\n### END SOLUTION",
            metadata={"nbgrader": {"grade_id": "written_1"}},
        ),
    ]
    second = [
        new_markdown_cell("# Second"),
        new_code_cell(imports),
        *exercise_cells("negate", "-x"),
    ]
    (folder / CHAPTER).mkdir(parents=True)
    for name, cells in (("first", first), ("second", second)):
        nbformat.write(new_notebook(cells=cells), folder / CHAPTER / f"{name}.ipynb")


def code(source):
    return {"cell_type": "code", "source": source, "metadata": {}, "outputs": []}


class Work:
    """One student's copy of the chapter. `cells` are those of the first lesson."""

    def __init__(self, root, student, answers=RIGHT):
        self.root, self.folder = root, root / "submitted" / student / CHAPTER
        shutil.copytree(root / "release" / CHAPTER, self.folder, dirs_exist_ok=True)
        self.path = self.folder / "first.ipynb"
        for path in (self.folder / "second.ipynb", self.path):
            self.notebook = json.loads(path.read_bytes())
            for cell in self.notebook["cells"]:
                cell["source"] = answers.get(cell["id"], "".join(cell["source"]))
            path.write_text(json.dumps(self.notebook))
        self.cells = self.notebook["cells"]

    def place(self, cell_id):
        return [cell.get("id") for cell in self.cells].index(cell_id)

    def __getitem__(self, cell_id):
        return self.cells[self.place(cell_id)]

    def insert(self, source, before="double"):
        self.cells.insert(self.place(before), code(source))

    def save(self):
        self.path.write_text(json.dumps(self.notebook))


def scores(root, chapter=CHAPTER):
    """As nbgrader itself adds them up."""
    with Gradebook(f"sqlite:///{root}/gradebook.db", root.name) as gradebook:
        submissions = gradebook.assignment_submissions(chapter)
        return {s.student_id: s.score - s.late_submission_penalty for s in submissions}


def result(root, student, lesson="first"):
    return results.read(root / "autograded" / student / CHAPTER).lessons[lesson]


def notes(root, student, lesson="first"):
    return " | ".join(f"{n.kind}: {n.text}" for n in result(root, student, lesson).notes)


def configure(root, **settings):
    with (root / "nbgrader_config.py").open("a") as config:
        config.writelines(f"c.Tensorschool.{key} = {value!r}\n" for key, value in settings.items())


def grade(root, **options):
    from tensorschool.grading.grade import grade

    course = Course.open(root)
    summary = grade(course, CHAPTER, course.settings, **options)
    summary.raise_for_faults()
    return summary


def command(program, *arguments):
    return [str(Path(sys.executable).parent / program), *map(str, arguments)]


def run(folder, program, *arguments, code=0, **options):
    done = subprocess.run(
        command(program, *arguments), cwd=folder, capture_output=True, text=True, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr
