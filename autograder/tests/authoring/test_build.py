"""`make notebooks` keeps what is the author's, and releases only what it should."""

import gzip
import json

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from tensorschool.authoring.build import build
from tensorschool.authoring.edition import student_edition
from tensorschool.authoring.release_rules import require_releasable
from tensorschool.errors import Refusal
from tensorschool.notebook.chapter import read_chapter
from writing import IMPORTS, answer, declaration, exercise, write_chapter


def built(place):
    return {path.name for path in build(place / "solutions", place / "notebooks", [])}


def test_a_build_deletes_only_lessons_whose_solution_is_gone(tmp_path):
    source, target = tmp_path / "solutions" / "hw", tmp_path / "notebooks" / "hw"
    tagged = new_code_cell(IMPORTS, metadata={"tags": ["setup"], "private": 1})
    files = {"k.txt": "2", "chapter.toml": "files = ['k.txt']"}
    write_chapter(source, [tagged, *exercise("f", "x * int(open('k.txt').read())")], files)
    write_chapter(source, [IMPORTS, *exercise("g", "-x")], lesson="old")
    notebook = json.loads((source / "lesson.ipynb").read_text())
    notebook["metadata"]["jupytext"] = {"formats": "ipynb,py:percent"}
    (source / "lesson.ipynb").write_text(json.dumps(notebook))
    built(tmp_path)
    for name in ("data.csv", "lesson-Copy1.ipynb"):
        (target / name).write_text("mine")
    (source / "old.ipynb").unlink()
    built(tmp_path)
    kept = {"data.csv", "lesson-Copy1.ipynb", "k.txt", "lesson.ipynb", "lesson.checks"}
    assert {path.name for path in target.iterdir()} == kept
    solution, edition = (json.loads((f / "lesson.ipynb").read_text()) for f in (source, target))
    assert "jupytext" in solution["metadata"] and "jupytext" not in edition["metadata"]
    assert solution["cells"][1]["metadata"] == {"tags": ["setup"], "private": 1}
    assert edition["cells"][1]["metadata"] == {"tags": ["setup"]}


def test_pictures_in_a_removed_region_are_not_released(tmp_path):
    pictures = {
        name: {"image/png": "AAAA"} for name in ("my q.png", "a.png", "a.png2", "unused.png")
    }
    shown = "![](attachment:my%20q.png) ![](attachment:a.png2)"
    cells = [
        new_markdown_cell(
            f"{shown}\nBEGIN {kind}\n![](attachment:a.png)\nEND {kind}", attachments=pictures
        )
        for kind in ("SOLUTION", "MARK SCHEME")
    ]
    chapter = read_chapter(write_chapter(tmp_path, [IMPORTS, *cells]))
    edition = student_edition(chapter, chapter.lessons[0])
    assert [sorted(cell["attachments"]) for cell in edition["cells"][2:]] == [
        ["a.png2", "my q.png"]
    ] * 2


@pytest.mark.parametrize(
    ("cell", "entry"),
    [
        ("open('k.txt')", "k.txt"),
        ("import helpers", "helpers.py"),
        ("from pkg.shapes import box", "pkg"),
        ("%run helpers.py", "helpers.py"),
        ("open(f'./data/{1}.csv')", "data"),
        ("Path('data') / name", "data"),
        (new_markdown_cell("![](figures/plot.png)"), "figures"),
        (new_markdown_cell("Read k.txt."), "k.txt"),
        (new_markdown_cell("The data helpers of talk.txt, in https://example.org/data/x"), None),
    ],
)
def test_a_lesson_that_mentions_a_withheld_file_is_refused(tmp_path, cell, entry):
    files = dict.fromkeys(
        ["k.txt", "helpers.py", "pkg/shapes.py", "data/1.csv", "figures/plot.png", "a.md"], ""
    )
    chapter = read_chapter(
        write_chapter(tmp_path, [IMPORTS, cell], files | {"chapter.toml": "files = ['a.md']"})
    )
    if entry is None:
        assert require_releasable(chapter) is None
        return
    with pytest.raises(Refusal, match="cell 3") as refusal:
        require_releasable(chapter)
    (tmp_path / "chapter.toml").write_text(line := str(refusal.value).rpartition(": ")[2])
    assert line == f'files = ["a.md", "{entry}"]'
    require_releasable(read_chapter(tmp_path))


@pytest.mark.parametrize(
    ("cells", "files", "words"),
    [
        (exercise("first", "x"), {}, "`first` is also an exercise in another.ipynb"),
        (exercise("f", "x", "uses=['later']"), {}, "cell 4: `uses` names `later`"),
        (
            [],
            {"s.py": answer("f", "x"), "chapter.toml": "files = ['*.py']"},
            "s.py holds a solution",
        ),
        (
            [],
            {"s.gz": gzip.compress(answer("f", "x").encode()), "chapter.toml": "files = ['*.gz']"},
            "s.gz holds",
        ),
        ([], {"chapter.toml": "packages = ['not_installed']"}, "install `not_installed`"),
        (
            [answer("f", "x"), declaration("f", cases="draw.flaots(2)")],
            {},
            "lesson.ipynb, cell 4: it raised AttributeError",
        ),
        (exercise("f", "x", "no_loop=True"), {}, "cell 4: .*Did you mean `no_loops`"),
        (exercise("f", "torch.nn.ReLU()"), {}, "cell 4: .*driver"),
        (exercise("f", "x * len(open('k.txt').read())"), {"k.txt": "2"}, r'files = \["k.txt"\]'),
        (exercise("f", "__import__('mine').two * x"), {"mine.py": ""}, r'files = \["mine.py"\]'),
    ],
)
def test_what_cannot_be_released_gets_one_line(tmp_path, cells, files, words):
    write_chapter(
        tmp_path / "solutions" / "hw", [IMPORTS, *exercise("first", "-x")], lesson="another"
    )
    write_chapter(tmp_path / "solutions" / "hw", [IMPORTS, *cells], files)
    with pytest.raises(Refusal, match=words) as refusal:
        built(tmp_path)
    assert "\n" not in str(refusal.value) and not (tmp_path / "notebooks").exists()
