"""A chapter is read from its parsed notebooks and its chapter.toml."""

import logging

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader import preprocessors

from tensorschool.errors import Refusal
from tensorschool.notebook.chapter import is_chapter, read_chapter
from tiny_course import REPOSITORY
from writing import IMPORTS, answer, declaration, exercise, write_chapter

DOUBLE = [IMPORTS, *exercise("double", "2 * x", "hints=['A hint.']")]


@pytest.mark.parametrize(
    ("source", "ours"),
    [
        ("from tensorschool import check", True),
        ("from  tensorschool  import (\n    show,\n    check,\n)", True),
        ("import tensorschool as ts\nts.check('f')", True),
        ("import os, tensorschool\ntensorschool.exercise('f')", True),
        ("from tensorschool import *\ncheck('f')", True),
        ("%matplotlib inline\nfrom tensorschool import check", True),
        ("from tensorschool import show\ndef check(name): pass\ncheck('f')", False),
        ("import tensorschool as ts\nts.show(x=1)", False),
        ("# from tensorschool import check\nprint('from tensorschool import check')", False),
    ],
)
def test_whose_assignment_it_is(tmp_path, source, ours):
    assert is_chapter(write_chapter(tmp_path, [source, new_markdown_cell(IMPORTS)])) == ours


def test_each_cell_has_a_role_and_points(tmp_path):
    hidden = "### BEGIN HIDDEN TESTS\nassert total([1]) == 1\n### END HIDDEN TESTS"
    cells = [
        IMPORTS,
        *exercise("f", "x", "points=2.5"),
        *exercise("g", "x", "parts={'result': 2, 'device': 1}"),
        answer("total", "sum(x)"),
        hidden,
        "### BEGIN SOLUTION\nprint(1)\n### END SOLUTION",
        new_markdown_cell("### BEGIN SOLUTION\nBecause.\n### END SOLUTION"),
        new_markdown_cell("Draw.\n### BEGIN MARK SCHEME\nAxes.\n### END MARK SCHEME"),
    ]
    (lesson,) = read_chapter(write_chapter(tmp_path, cells)).lessons
    assert [(cell.role, cell.points) for cell in lesson.cells[2:]] == [
        *[("answer", None), ("check", 2.5), ("answer", None), ("check", 3)],
        *[("answer", None), ("test", 1), ("manual", 2), ("manual", 2), ("task", 2)],
    ]
    assert [cell.released for cell in lesson.cells[-2:]] == ["YOUR ANSWER HERE", "Draw."]


def test_regions_are_removed_as_nbgrader_removes_them():
    source = (
        REPOSITORY.joinpath(preprocessors.__file__).parents[1] / "docs/source/user_guide/source/ps1"
    )
    for lesson in read_chapter(source).lessons:
        notebook = nbformat.read(source / lesson.file, 4)
        for step in ("ClearSolutions", "ClearHiddenTests", "ClearMarkScheme"):
            notebook, _ = getattr(preprocessors, step)(log=logging.getLogger()).preprocess(
                notebook, {}
            )
        assert [cell.released for cell in lesson.cells] == [cell.source for cell in notebook.cells]


def test_a_linked_folder_is_released(tmp_path):
    write_chapter(
        tmp_path / "hw", DOUBLE, {"../common/a.csv": "1", "chapter.toml": "files = ['data/*']"}
    )
    (tmp_path / "hw" / "data").symlink_to(tmp_path / "common")
    assert read_chapter(tmp_path / "hw").files == {"data/a.csv": b"1"}


def test_only_listed_files_are_released(tmp_path):
    files = dict.fromkeys(["data/a.csv", "data/deep/b.csv", "data/notes.txt", "pkg/m.py"], "1")
    files |= dict.fromkeys(["solution.py", "lesson.ipynb.gz", "lesson.pdf", "test.csv"], "2")
    files |= {"pkg/__pycache__/m.pyc": "", "data/.DS_Store": ""}
    files["chapter.toml"] = (
        '\ufefffiles = ["data/**/*.csv", "pkg"]\r\nhidden_files = ["test.csv"]\r\n'
    )
    chapter = read_chapter(write_chapter(tmp_path, DOUBLE, files))
    assert list(chapter.starter_files) == ["data/a.csv", "data/deep/b.csv", "pkg/m.py"]
    assert chapter.withheld == (
        "data/notes.txt",
        "lesson.ipynb.gz",
        "lesson.pdf",
        "solution.py",
        "test.csv",
    )
    assert "test.csv" in chapter.reference_files and "solution.py" not in chapter.reference_files


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("A lesson", "Reworded", False),
        ("A hint.", "Another hint.", False),
        ("It squares.", "This squares.", False),
        ("return 2 * x", "return (2*x)  # twice", False),
        ("unlisted", "edited", False),
        ("return 2 * x", "return 3 * x", True),
        ("floats(2, 3)", "floats(3, 3)", True),
        ("hints=", "points=2, hints=", True),
        ("seven", "eight", True),
        ("#limits", "[limits]\nseconds = 1", True),
    ],
)
def test_the_digest_changes_only_with_what_marks_depend_on(tmp_path, old, new, stale):
    cells = [
        cell.replace("### END HIDDEN", "task.mistake('It squares.')(abs)\n### END HIDDEN")
        for cell in DOUBLE
    ]
    files = {
        "k.txt": "seven",
        "other.txt": "unlisted",
        "chapter.toml": 'files = ["k.txt"]\n#limits',
    }
    before = read_chapter(write_chapter(tmp_path, cells, files)).digest
    (path,) = (path for path in tmp_path.iterdir() if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))
    assert (read_chapter(tmp_path).digest != before) == stale


@pytest.mark.parametrize(
    ("cells", "files", "words"),
    [
        ([answer("doubel", "x"), declaration("double")], {}, "cell 3: it does not define `double`"),
        (
            [answer("f", "x").replace("### END SOLUTION", "")],
            {},
            "cell 3: `BEGIN SOLUTION` has no `END",
        ),
        (
            [answer("f", "x").replace("### BEGIN", "### BEGN")],
            {},
            "cell 3: `END SOLUTION` has no `BEGIN",
        ),
        (
            [answer("f", "x"), declaration("f").removesuffix('check("f")')],
            {},
            'cell 4: end the cell with `check("f")`',
        ),
        ([answer("f", "x"), declaration("f", "((")], {}, "cell 4: it has a syntax error"),
        (
            [answer("f", "x"), "exercise('f')\ncheck('f')"],
            {},
            "cell 4: students would see the declaration",
        ),
        (exercise("f", "x", "points=N"), {}, "cell 4: write the value of `points=` out"),
        (exercise("f", "x", "uses='g'"), {}, 'uses=["f"]'),
        ([answer("g", "x"), *exercise("f", "g(x)")], {}, "cell 3: nothing checks it"),
        (exercise("f", "x", "points=-1"), {}, "cell 4: it is worth -1"),
        (exercise("f", "x") * 2, {}, "cell 5: an earlier cell is also `f`"),
        ([declaration("f", "module='knn'")], {}, "cell 3: there is no knn.py"),
        (
            [declaration("f", "module='knn'")],
            {"knn.py": "f = abs"},
            "knn.py: put each answer between",
        ),
        ([], {"chapter.toml": "file = []"}, "unknown field `file`"),
        ([], {"chapter.toml": "files = 'a.csv'"}, 'files = ["data.csv"]'),
        ([], {"chapter.toml": "files = [a.csv]"}, "line 1"),
        ([], {"chapter.toml": "files = ['a.csv']"}, "`a.csv` matches no file"),
        ([], {"chapter.toml": "files = ['../a.csv']"}, "inside the chapter's folder"),
    ],
)
def test_a_bad_chapter_gets_one_line(tmp_path, cells, files, words):
    with pytest.raises(Refusal) as refusal:
        read_chapter(write_chapter(tmp_path, [IMPORTS, *map(new_code_cell, cells)], files))
    assert words in str(refusal.value) and str(tmp_path) in str(refusal.value)
    assert "\n" not in str(refusal.value)
