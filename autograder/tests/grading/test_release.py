"""Release gives out only what is listed, after it has graded the references and the starters."""

import errno
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell

from tensorschool.classroom.setup import init
from tensorschool.errors import Refusal
from tiny_course import CHAPTER, FULL, Work, grade, run, scores, write_solutions
from writing import (
    IMPORTS,
    NAME,
    answer,
    contents,
    course_with,
    declaration,
    exercise,
    hand_in,
    write_chapter,
)


def test_a_chapters_files_are_wherever_its_code_runs(tmp_path):
    cells = [
        "%matplotlib inline\nimport torch\nimport tensorschool as ts\nimport helpers",
        "torch.manual_seed(5)",
        "NOISE = torch.rand(1).item()",
        answer("scale", "helpers.times(x, int(open('data/k.txt').read())) + NOISE"),
        declaration("scale", cases="case(x=draw.floats(2, int(open('width.txt').read())))").replace(
            "\ncheck(", "\nts.check("
        ),
    ]
    files = {
        "data/k.txt": "7",
        "helpers.py": "def times(x, k):\n    return x * k",
        "width.txt": "3",
    }
    files |= {"solution.py": "x * 7", "lesson.ipynb.gz": b"\x1f\x8b", "lesson.pdf": "%PDF"}
    files["chapter.toml"] = 'files = ["data/*.txt", "helpers.py"]\nhidden_files = ["width.txt"]'
    write_chapter(tmp_path / NAME, cells, files)
    said = run(tmp_path, "tensorschool", "init", "course", "--from", NAME)
    assert "lesson.ipynb.gz, lesson.pdf, solution.py, width.txt." in said
    root = tmp_path / "course"
    released = {path.name for path in contents(root / "release")}
    assert released == {"k.txt", "helpers.py", "lesson.ipynb", "lesson.checks"}
    assert "Fault" not in run(root, "tensorschool", "audit", f"source/{NAME}", "--seeds", 1, code=1)

    right = {"scale": "scale = lambda x: helpers.times(x, int(open('data/k.txt').read())) + NOISE"}
    folder = hand_in(root, "ada", right)
    assert "1 of 1 passed" in run(root, "tensorschool", "check", folder)
    run(folder, "jupyter", "execute", "--inplace", "lesson.ipynb")
    assert "scale: passed" in (folder / "lesson.ipynb").read_text()
    hand_in(root, "bo", right, {"data/k.txt": "1", "helpers.py": "raise ValueError"})
    hand_in(root, "cy", {"scale": "scale = lambda x: 7 * x + NOISE"})
    run(root, "nbgrader", "autograde", NAME)
    assert scores(root, NAME) == {"ada": 1, "bo": 1, "cy": 1}

    (root / "source" / NAME / "data" / "k.txt").write_text("8")
    run(root, "tensorschool", "handout", NAME)
    assert zipfile.ZipFile(root / f"{NAME}.zip").read(f"{NAME}/data/k.txt") == b"8"
    assert "Graded 3" in run(root, "tensorschool", "grade", NAME)
    assert scores(root, NAME) == {"ada": 1, "bo": 1, "cy": 0}


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (
            exercise("f", "x * len(open('secret.txt').read())"),
            "cell 4: the reference answer fails.*secret.txt",
        ),
        (
            ["def f(x):\n    return -x\n### BEGIN SOLUTION\n### END SOLUTION", declaration("f")],
            "cell 4: the untouched starter earns",
        ),
        (
            [*exercise("f", "-x"), "### BEGIN SOLUTION\n1 / 0\n### END SOLUTION"],
            "cell 5: .*ZeroDivisionError",
        ),
    ],
)
def test_release_refuses_unless_references_get_all_and_starters_nothing(tmp_path, cells, words):
    files = {"secret.txt": "ab", "chapter.toml": "hidden_files = ['secret.txt']"}
    with pytest.raises(Refusal, match=words):
        course_with(tmp_path, [IMPORTS, *cells], files)
    assert not (tmp_path / "course" / "release" / NAME).exists()


def test_a_handout_is_never_older_than_its_source(course):
    source = course / "source" / CHAPTER / "first.ipynb"
    source.write_text(source.read_text().replace("Why?", "Why so?"))
    run(course, "tensorschool", "handout", CHAPTER)
    assert b"Why so?" in zipfile.ZipFile(course / f"{CHAPTER}.zip").read(f"{CHAPTER}/first.ipynb")


def test_a_courses_own_delimiters_are_used(tmp_path):
    root = tmp_path / "course"
    root.mkdir()
    (root / "nbgrader_config.py").write_text(
        "c.ClearSolutions.begin_solution_delimeter = 'SOLUTION'\n"
        "c.ClearSolutions.end_solution_delimeter = 'SOLUTION OVER'\n"
        "c.ClearSolutions.code_stub = {'python': 'raise NotImplementedError  # here'}\n"
        "c.ClearHiddenTests.begin_test_delimeter = '<<<'\n"
        "c.ClearHiddenTests.end_test_delimeter = '>>>'\n"
    )
    own = {
        "END SOLUTION": "SOLUTION OVER",
        "BEGIN SOL": "SOL",
        "BEGIN HIDDEN TESTS": "<<<",
        "END HIDDEN TESTS": ">>>",
    }
    cells = exercise("f", "x * 71")
    for usual, theirs in own.items():
        cells = [cell.replace(usual, theirs) for cell in cells]
    init(root, write_chapter(tmp_path / NAME, [IMPORTS, *cells, *exercise("g", "x * 72")]))
    edition = json.loads((root / "release" / NAME / "lesson.ipynb").read_text())
    assert ["".join(cell["source"]) for cell in edition["cells"][2:]] == [
        text
        for n in "fg"
        for text in (f"def {n}(x):\n    raise NotImplementedError  # here", f'check("{n}")')
    ]
    assert "Fault" not in run(root, "tensorschool", "audit", f"source/{NAME}", "--seeds", 1, code=1)


def test_an_ordinary_assignment_that_draws_with_show_stays_with_nbgrader(course):
    labels = {"grade": True, "grade_id": "t", "points": 3, "locked": True, "solution": False}
    test = new_code_cell(
        "assert open('any.txt').read()", metadata={"nbgrader": labels | {"schema_version": 3}}
    )
    write_chapter(
        course / "source" / NAME, ["from tensorschool import show", test], {"any.txt": "1"}
    )
    run(course, "nbgrader", "generate_assignment", NAME)
    hand_in(course, "ada")
    run(course, "nbgrader", "autograde", NAME)
    assert scores(course, NAME) == {"ada": 3}
    assert not list(course.glob("autograded/**/results.json"))


def test_a_question_mark_in_the_path(tmp_path):
    write_solutions(tmp_path / "solutions")
    init(root := tmp_path / "why?" / "course", tmp_path / "solutions")
    Work(root, "ada")
    grade(root)
    run(root, "nbgrader", "export", "--to", "marks.csv")
    assert f",{FULL}.0," in (root / "marks.csv").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"solutions", "why?"}
    with pytest.raises(Refusal, match="square brackets"):
        init(tmp_path / "torch [2027]", tmp_path / "solutions")


def test_the_secret_is_never_empty_and_a_lost_one_is_reported(course, monkeypatch):
    def full_disk(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    secret = course / ".tensorschool" / "secret"
    secret.unlink()
    Work(course, "ada")
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Path, "write_bytes", full_disk)
        grade(course)
    assert not secret.exists()
    grade(course)
    assert len(secret.read_bytes()) == 64
    for lose in (
        lambda: secret.write_text(""),
        secret.unlink,
        lambda: shutil.rmtree(secret.parent),
    ):
        lose()
        with pytest.raises(Refusal, match="secret is lost or empty"):
            grade(course)
