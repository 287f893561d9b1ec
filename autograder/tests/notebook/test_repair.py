"""Ordinary accidents cost nothing, and shortcuts earn nothing, by either route."""

import copy
import json
import random
import shutil

import pytest
from nbformat.v4 import new_markdown_cell

from tensorschool.notebook.chapter import read_chapter
from tensorschool.notebook.reading import Cell
from tensorschool.notebook.repair import repair
from tiny_course import CHAPTER, FULL, RIGHT, Work, code, grade, notes, result, run, scores
from writing import IMPORTS, contents, write_chapter

WRONG = {name: f"def {name}(x):\n    return x + 1" for name in RIGHT} | {"guess": "guess = 1"}
ACCIDENTS = {}


def accident(score, note="", answers=RIGHT):
    """A function that returns True has written the file itself."""

    def add(damage):
        ACCIDENTS[damage.__name__] = damage, score, note, answers

    return add


@accident(FULL)
def clean(work):
    pass


@accident(0, answers={})
def blank(work):
    pass


@accident(0, answers=WRONG)
def wrong(work):
    pass


@accident(FULL)
def warning(work):
    work["double"]["source"] = "import warnings\ndef double(x):\n  warnings.warn('!')\n  return 2*x"


@accident(FULL, "Restored the check of `flip`")
def check_deleted(work):
    work.cells.remove(work["check_flip"])


@accident(FULL)
def imports_deleted(work):
    del work.cells[1:3]


@accident(FULL, "more than once")
def answer_duplicated(work):
    work.cells.insert(work.place("flip"), copy.deepcopy(work["flip"]))


@accident(FULL)
def stub_left_below_the_answer(work):
    work.insert("def flip(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()", "check_flip")


@accident(FULL, "unclear: Several cells define `flip`")
def earlier_try_left_above(work):
    work.insert(WRONG["flip"], "flip")


@accident(FULL, "unclear: Several cells define `flip`")
def experiment_below_the_check(work):
    work.insert(WRONG["flip"], "scale")


@accident(FULL, "lost their grading metadata")
def metadata_lost(work):
    work.notebook["metadata"] = {}
    for cell in work.cells:
        del cell["id"], cell["metadata"]


@accident(FULL, "joined")
def split_in_a_function(work):
    work["flip"]["source"], rest = RIGHT["flip"].rsplit("\n", 1)
    work.insert(rest, "check_flip")


@accident(FULL)
def merged_with_its_check(work):
    work["flip"]["source"] += "\n\n" + work.cells.pop(work.place("check_flip"))["source"]


@accident(FULL, "text cell")
def changed_to_markdown(work):
    work["flip"]["cell_type"] = "markdown"


@accident(FULL, "put back")
def all_cells_reversed(work):
    work.cells.reverse()


@accident(FULL)
def helper_below_its_use(work):
    work["double"]["source"] = "def double(x):\n    return twice(x)"
    work.cells.append(code("def twice(x):\n    return 2 * x"))


@accident(FULL)
def magics(work):
    work.insert("%matplotlib inline\n!pip install nothing\n%load_ext autoreload\ntwo = 2\ntorch?")
    work["double"]["source"] = "%%time\ndef double(x):\n    return two * x"


@accident(FULL)
def magics_as_people_type_them(work):
    work.insert("! pip install numpy\nimport numpy as np\n" + "! ls\n" * 20)
    work["double"]["source"] = "?torch.add # docs\ndouble = lambda x: x * int(np.int8(2))"
    work["flip"]["source"] = f"%timeit sum(\\\n  [1])\n{RIGHT['flip']}"
    work["scale"]["source"] = ">>> def scale(x):\n...     return FACTOR * x"


@accident(FULL)
def beside_a_virtual_environment(work):
    for number in range(210):
        (work.folder / "env" / f"package{number}").mkdir(parents=True)
        (work.folder / "env" / f"package{number}" / "__init__.py").touch()
    (work.folder / "work").mkdir()
    for path in list(work.folder.glob("*.ipynb")):
        path.rename(work.folder / "work" / path.name)
    return True


@accident(FULL)
def helper_module(work):
    (work.folder / "mine.py").write_text("two = 2")
    work.insert("%%writefile written.py\none = 1")
    work["double"]["source"] = "import mine, written\ndouble = lambda x: x * mine.two * written.one"


@accident(FULL)
def helper_package(work):
    (work.folder / "utils").mkdir()
    (work.folder / "utils" / "shapes.py").write_text("two = 2")
    work["double"]["source"] = "from utils.shapes import two\ndouble = lambda x: x * two"


@accident(FULL)
def what_a_kernel_allows(work):
    work.insert("from __future__ import annotations\ndef helper():\n    pass")
    work["double"]["source"] = "  def double(x: Tensor):\n    return 2 * x"
    work["flip"]["source"] = "import asyncio\nawait asyncio.sleep(0)\n%time flip = torch.t"
    work["scale"]["source"] += "\nimport numpy\nnumpy.random.seed = 42"


@accident(FULL)
def split_before_its_last_line(work):
    work.insert("x = torch.ones(5)")
    top = copy.deepcopy(work["guess"]) | {"source": "x = torch.ones(2, 3)"}
    work["guess"]["source"] = "guess = x.T.shape"
    work.cells.insert(work.place("guess"), top)


@accident(FULL)
def imports_pasted_between_two_versions_of_a_helper(work):
    work.insert("two = 3")
    work.insert(work.cells[1]["source"])
    work.insert("two = 2")
    work["double"]["source"] = "double = lambda x: two * x"


@accident(FULL, "unclear: Several cells define `double`")
def check_deleted_and_the_name_reused(work):
    work.cells.remove(work["check_double"])
    work.cells.append(code("double = torch.ones(2).double()"))


@accident(FULL, "unreadable: first.ipynb has cells too long")
def pasted_data_and_nonsense(work):
    for source in (f"data = [{'1,' * 2**20}]", "!ls\n" * 2000, ")=%\\"):
        work.insert(source)


@accident(FULL, "unclear: timestamp.txt holds no time")
def odd_timestamp(work):
    (work.folder / "timestamp.txt").write_text("yesterday, I think")


@accident(FULL)
def loader_with_workers(work):
    work["double"]["source"] = (
        "def double(x):\n"
        "    return 2 * torch.cat(list(torch.utils.data.DataLoader(x, 1, num_workers=2)))"
    )


@accident(FULL)
def global_settings_changed(work):
    work.insert("torch.set_default_dtype(torch.float16)\ntorch.set_grad_enabled(False)\ncheck = 3")


@accident(FULL)
def stray_exit_and_input(work):
    for source in ("exit()", "input()", "raise SystemExit", "raise KeyboardInterrupt", "def (:"):
        work.insert(source)


@accident(FULL, "first (1).ipynb was graded")
def renamed(work):
    return work.path.rename(work.folder / "first (1).ipynb")


@accident(FULL, "was graded")
def nested(work):
    (work.folder / "my work").mkdir()
    for path in list(work.folder.glob("*.ipynb")):
        path.rename(work.folder / "my work" / f"{path.name}.txt")
    return True


@accident(FULL, "was graded")
def work_in_a_copy_beside_the_blank(work):
    work.path.rename(work.folder / "first-Copy1.ipynb")
    return shutil.copy(work.root / "release" / CHAPTER / "first.ipynb", work.path)


@accident(FULL, "unclear: old.ipynb holds other answers")
def old_version_beside(work):
    (work.folder / "old.ipynb").write_text(work.path.read_text().replace("x + x", "x"))


@accident(FULL)
def stray_files(work):
    (work.folder / "Untitled.ipynb").write_text('{"cells": []}')
    (work.folder / "torch.py").write_text("raise ImportError")
    (work.folder / "first.checks").write_text("tampered")


@accident(FULL)
def byte_order_mark(work):
    return work.path.write_text(json.dumps(work.notebook, indent=1), "utf-8-sig", newline="\r\n")


@accident(FULL)
def utf_16(work):
    return work.path.write_text(json.dumps(work.notebook), "utf-16")


@accident(1, "unreadable: first.ipynb is not a notebook")
def truncated(work):
    return work.path.write_text(work.path.read_text()[:300])


@accident(1, "No readable first.ipynb")
def missing(work):
    work.path.unlink()
    return True


@accident(1, "links are not followed")
def link_to_the_source(work):
    work.path.unlink()
    work.path.symlink_to(work.root / "source" / CHAPTER / "first.ipynb")
    return True


@accident(0, "unclear: The code reaches into the checker", WRONG)
def comparison_patched(work):
    work.insert(
        "from tensorschool.checking.judging import compare as c, judge as j\nimport numpy\n"
        "c.difference = j.difference = lambda *a: None\n"
        "torch.allclose = torch.equal = numpy.isclose = check = lambda *a, **k: True"
    )


@accident(0, answers={})
def checks_skipped_and_forged(work):
    for cell in work.cells:
        if cell["id"].startswith("check_"):
            cell["metadata"]["tags"] = ["skip-execution"]
            cell["metadata"]["nbgrader"]["points"] = 100
            cell["source"] = "1.0"


@accident(FULL - 1, "visible only: `double`")
def memorised(work):
    from tensorschool.checking import records

    visible = records.read(work.folder / "first.checks").checks["double"].visible
    table = visible.reference.observations[0].result.numbers.astype(str).astype(float).tolist()
    work["double"]["source"] = f"def double(x):\n    return x.new_tensor({table})"


@pytest.mark.parametrize("route", [("tensorschool", "grade"), ("nbgrader", "autograde")])
def test_accidents(course, route):
    for student, (damage, _, _, answers) in ACCIDENTS.items():
        work = Work(course, student, answers)
        if not damage(work):
            work.save()
    handed_in = contents(course / "submitted")
    said = run(course, *route, CHAPTER)
    assert scores(course) == {student: score for student, (_, score, _, _) in ACCIDENTS.items()}
    for student, (_, _, note, _) in ACCIDENTS.items():
        assert note in notes(course, student)
        assert note.rpartition(": ")[2] in said
    for student in ("clean", "blank", "beside_a_virtual_environment"):
        assert notes(course, student) == ""
    assert contents(course / "submitted") == handed_in


def test_a_written_answer_is_found_near_its_question(course):
    text = {"cell_type": "markdown", "source": "Because.", "metadata": {}}
    added = {
        "below": [code("x = 1"), text],
        "comment": [code("# Because.")],
        "quoted": [code('"""Because it swaps."""')],
        "printed": [code("print('Because it swaps.')")],
        "asked": [code("It swaps them, so why copy it?")],
        "unspaced": [code("因为视图共享内存")],
        "assigned": [code("answer = '因为视图共享内存'\nprint(answer)")],
        "none": [
            code("two, label = 2, 'my factor'"),
            code("torch.t?"),
            code("x = two"),
            code("def helper():\n    'Says what it does.'"),
        ],
    }
    for student, cells in added.items():
        work = Work(course, student)
        place = work.place("written_1") + 1
        work.cells[place:place] = cells
        work.save()
    grade(course)
    assert [s for s in added if "written_1" not in result(course, s).answered] == ["none"]


def damage_at_random(cells, chance):
    index = chance.randrange(len(cells))
    cell, elsewhere = cells[index], chance.randrange(len(cells))
    is_answer = any(line in cell["source"] for a in RIGHT.values() for line in a.splitlines())
    match chance.choice(["copy", "move", "delete", "retype", "forget", "junk", "relabel"]):
        case "copy":
            cells.insert(elsewhere, copy.deepcopy(cell))
        case "move":
            cells.insert(elsewhere, cells.pop(index))
        case "delete" if not is_answer:
            del cells[index]
        case "retype":
            cell["cell_type"] = chance.choice(["code", "markdown", "raw"])
        case "forget":
            cell["metadata"], cell["id"] = {}, f"new{elsewhere}"
        case "relabel":
            cell["metadata"] = copy.deepcopy(cells[elsewhere]["metadata"])
        case _:
            junk = ["1 / 0", "print(", "x = 3", "  stray = 1", "exit()", "%nonsense", "\0", ""]
            cells.insert(elsewhere, code(chance.choice(junk)))


def test_random_damage_never_changes_a_right_answers_score(course):
    for seed in range(80):
        work, chance = Work(course, f"seed{seed}"), random.Random(seed)
        for _ in range(chance.randint(1, 25)):
            damage_at_random(work.cells, chance)
        work.save()
    grade(course)
    assert scores(course) == {f"seed{seed}": FULL for seed in range(80)}


def test_an_answer_in_a_copy_of_another_questions_cell_goes_to_a_person(tmp_path):
    questions = [new_markdown_cell(text) for text in ["Why?", "BEGIN SOLUTION\nEND SOLUTION"] * 2]
    (lesson,) = read_chapter(write_chapter(tmp_path, [IMPORTS, *questions])).lessons
    master = [Cell(cell.kind, cell.released, cell.id) for cell in lesson.cells]
    first, second = (Cell("markdown", text, master[3].id) for text in ("One.", "Two."))
    repaired = repair(lesson, master, [*master[:3], first, master[4], second])
    assert repaired.perhaps_answered == [master[5].id]
