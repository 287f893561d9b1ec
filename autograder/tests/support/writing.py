"""Writes chapters of one's own, and hands in work on them."""

import json
import shutil

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tensorschool.classroom.setup import init
from tensorschool.files import write_files
from tensorschool.gradebook import results
from tensorschool.gradebook.course import Course
from tensorschool.grading.grade import grade
from tensorschool.sandbox import isolation
from tiny_course import code, configure

NAME = "hw"
IMPORTS = "import torch\nfrom tensorschool import check"


def answer(name, body, arguments="x"):
    return (
        f"def {name}({arguments}):\n    ### BEGIN SOLUTION\n    return {body}\n    ### END SOLUTION"
    )


def declaration(name, options="", cases="case(x=draw.floats(2, 3))"):
    return f"""### BEGIN HIDDEN TESTS
from tensorschool import case, exercise
task = exercise("{name}", {options})
task.cases(lambda draw: [{cases}])
### END HIDDEN TESTS
check("{name}")"""


def exercise(name, body, options=""):
    return [answer(name, body), declaration(name, options)]


def write_chapter(folder, cells, files=(), lesson="lesson"):
    """Strings among `cells` are code."""
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    cells = [new_markdown_cell("# A lesson"), *cells]
    for number, cell in enumerate(cells):
        cell.id = f"cell{number}"
    folder.mkdir(parents=True, exist_ok=True)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    nbformat.write(new_notebook(cells=cells, metadata=kernel), folder / f"{lesson}.ipynb")
    write_files(
        folder, {n: t.encode() if isinstance(t, str) else t for n, t in dict(files).items()}
    )
    return folder


def course_with(place, cells, files=()):
    init(place / "course", write_chapter(place / NAME, cells, files))
    if isolation.obstacle():
        configure(place / "course", isolation=False)
    return place / "course"


def hand_in(root, student, answers=(), files=(), chapter=NAME):
    """An answer is the text of its cell, or a list whose other items become cells below it."""
    folder = root / "submitted" / student / chapter
    shutil.copytree(root / "release" / chapter, folder, dirs_exist_ok=True)
    for path in folder.glob("*.ipynb"):
        notebook, cells = json.loads(path.read_bytes()), []
        for cell in notebook["cells"]:
            key = cell.get("id") or cell["metadata"].get("nbgrader", {}).get("grade_id")
            given = dict(answers).get(key, [None])
            own, *added = [given] if isinstance(given, str) else given
            cells += [cell if own is None else cell | {"source": own}, *map(code, added)]
        path.write_text(json.dumps(notebook | {"cells": cells}))
    write_files(
        folder, {n: t.encode() if isinstance(t, str) else t for n, t in dict(files).items()}
    )
    return folder


def graded(root, chapter=NAME, lesson="lesson"):
    """Grades the chapter, and returns each student's result on one lesson."""
    course = Course.open(root)
    grade(course, chapter, course.settings).raise_for_faults()
    folders = {
        s: course.folder("autograded", chapter, s) for s in course.students("autograded", chapter)
    }
    return {student: results.read(folder).lessons[lesson] for student, folder in folders.items()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
