"""Lessons for Colab: in a kernel that lacks tensorschool, and then at grading."""

import base64
import io
import json
import random
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import KernelManager
from nbformat.v4 import new_markdown_cell

from tensorschool.classroom import colab
from tensorschool.classroom.setup import init
from tensorschool.errors import Refusal
from tensorschool.files import write_files
from tensorschool.gradebook.course import Course
from tensorschool.notebook.colab_edition import set_up_cell, without_file_links, without_set_up
from tensorschool.notebook.handed_in import LONGEST_CELL
from tensorschool.sandbox import isolation
from tiny_course import code, configure, run
from writing import IMPORTS, NAME, answer, declaration, exercise, graded, write_chapter

DATA = random.Random(0).randbytes(LONGEST_CELL)  # so that the set-up cell is over that limit
ANSWERS = {
    "double": "def double(x):\n    return x + x",
    "sixfold": "def sixfold(x):\n    return 6 * x",
}
MODULE = "def triple(x):\n    return x + x + x\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    place = tmp_path_factory.mktemp("colab")
    written = {"nbgrader": {"grade_id": "written"}}
    question = [
        new_markdown_cell("Why? See [the other lesson](second.ipynb#top)."),
        new_markdown_cell("### BEGIN SOLUTION\nModel answer.\n### END SOLUTION", metadata=written),
    ]
    files = {
        "chapter.toml": 'files = ["data/*"]',
        "data/noise.bin": DATA,
        "notes.txt": "Not released.",
        "maths.py": answer("triple", "torch.mul(x, 3)").join(["import torch\n", "\n"]),
    }
    first = [*exercise("double", "torch.mul(x, 2)"), declaration("triple", 'module="maths"')]
    write_chapter(place / NAME, [IMPORTS, *first, *question], files, "first")
    second = exercise("sixfold", "torch.mul(x, 6)", 'uses=["triple"]')
    write_chapter(place / NAME, [IMPORTS, *second], lesson="second")
    init(place / "course", place / NAME)
    if isolation.obstacle():
        configure(place / "course", isolation=False)
    run(place / "course", "tensorschool", "handout", NAME, "--for", "colab")
    return place / "course"


def lesson(root, name="first"):
    with zipfile.ZipFile(root / f"{NAME}-colab.zip") as archive:
        assert archive.namelist() == [f"{NAME}/first.ipynb", f"{NAME}/second.ipynb"]
        return nbformat.reads(archive.read(f"{NAME}/{name}.ipynb").decode(), as_version=4)


def test_what_a_lesson_holds(root):
    notebook = lesson(root)
    nbformat.validate(notebook)
    set_up, *cells = notebook.cells
    assert set_up.metadata.cellView == "form" and set_up.source.startswith("# @title")
    assert not any("](" in cell.source for cell in cells) and "`second.ipynb`" in cells[-1].source
    packed = base64.b64decode(set_up.source.split('"""')[-2])
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    own = {name.removeprefix("lesson/") for name in files if name.startswith("lesson/")}
    assert own == {"data/noise.bin", "maths.py", "first.checks"}
    assert not any("/grading/" in name or "/sandbox/" in name for name in files)
    everything = b"".join([*files.values(), json.dumps(cells).encode()])
    assert b"torch.mul(x" not in everything and b"Model answer" not in everything


@pytest.fixture
def kernel(tmp_path):
    """Runs cells in a Python that has neither tensorschool nor msgspec, nor a network for pip."""
    venv.create(tmp_path / "venv", symlinks=True)
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    absent = ("tensorschool", "msgspec", "nbgrader", "nbconvert", "nbformat", ".pth")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(part in path.name for part in absent):
            (packages / path.name).symlink_to(path)
    (tmp_path / "content" / "tensorschool").mkdir(parents=True)  # a folder is not the package
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.kernel_spec.argv[0] = str(tmp_path / "venv/bin/python")
    environment = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}
    environment |= dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path)) | {"OMP_NUM_THREADS": "1"}
    manager.start_kernel(cwd=tmp_path / "content", env=environment)
    client = manager.blocking_client()
    client.start_channels(hb=False)
    client.wait_for_ready(200)

    def execute(source):
        shown = []

        def keep(message):
            content = message["content"]
            shown.extend([content.get("text", ""), *content.get("traceback", [])])
            shown.append(content.get("data", {}).get("text/plain", ""))

        client.execute_interactive(source, output_hook=keep, stop_on_error=False, timeout=300)
        return "".join(shown)

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def make_wheel(name, folder):
    """Packs an installed package again, for a pip without a network."""
    installed = distribution(name)
    tag = installed.read_text("WHEEL").split("Tag: ")[1].split()[0]
    folder.mkdir()
    with zipfile.ZipFile(folder / f"{name}-{installed.version}-{tag}.whl", "w") as wheel:
        for file in installed.files:
            if file.suffix != ".pyc":
                wheel.write(file.locate(), file)


def test_a_lesson_works_alone(root, kernel, tmp_path):
    set_up, content = lesson(root, "second").cells[0].source, tmp_path / "content"
    assert "None" in kernel("import importlib.util as u; print(u.find_spec('tensorschool').origin)")
    offline = kernel(set_up)
    assert "Could not install msgspec" in offline and len(offline) < 1000
    make_wheel("msgspec", tmp_path / "wheels")
    (content / "second.checks").write_text("from an older handout")
    assert kernel(set_up).endswith("Ready.\n")
    assert (content / "data/noise.bin").read_bytes() == DATA

    names = "import tensorschool, tensorschool.viz\nfrom tensorschool import *"
    assert kernel(f"{names}\n{IMPORTS}") == ""
    wrong = kernel("sixfold = lambda x: x\ncheck('sixfold')")
    assert "sixfold: failed" in wrong and "`triple`" not in wrong
    waiting = kernel("from maths import triple\nsixfold = lambda x: triple(x)\ncheck('sixfold')")
    assert "sixfold: passed" not in waiting and "`triple`" in waiting
    assert "sixfold: passed" in kernel(f"{ANSWERS['sixfold']}\ncheck('sixfold')")
    assert "1 of 1 passed" in kernel("progress()")

    (content / "maths.py").write_text(MODULE)
    assert "Installing" not in kernel(lesson(root).cells[0].source)
    assert "triple: passed" in kernel("check('triple')")


@pytest.mark.parametrize("agrees", [True, False])
def test_modules_are_kept_in_drive(root, tmp_path, agrees):
    """With tensorschool installed, and a mock of Colab's `drive`."""
    mount = "pass" if agrees else "raise ValueError('mount failed')"
    write_files(tmp_path, {"google/colab/drive.py": f"def mount(path): {mount}".encode()})
    source = lesson(root).cells[0].source.replace("/content/drive", str(tmp_path / "drive"))
    done = subprocess.run(
        [sys.executable, "-"], input=source, cwd=tmp_path, capture_output=True, text=True
    )
    folder = tmp_path / "drive/MyDrive/tensorschool/course" / NAME if agrees else tmp_path
    assert (folder / "maths.py").exists() and f"files in {folder}," in done.stdout, done.stderr
    assert ("Colab will delete" in done.stdout) != agrees


def download(root, student, minor=5, edit=lambda source: source):
    """Hands in answered lessons as Colab saves them. Format 4.0 has no ids outside metadata."""
    files = {"maths.py": MODULE.encode()}
    for name in ("first", "second"):
        notebook = lesson(root, name) | {"nbformat_minor": minor, "metadata": {"colab": {}}}
        notebook["cells"][0].source = edit(notebook["cells"][0].source)
        for number, cell in enumerate(notebook["cells"]):
            cell.source = ANSWERS.get(cell.id, cell.source).splitlines(keepends=True)
            cell.metadata.id = cell.id if minor == 5 else f"Xy{number}"
            if minor < 5:
                del cell["id"]
        files[f"Copy of {name}.ipynb"] = json.dumps(notebook).encode()
    write_files(root / "submitted" / student / NAME, files)


def test_a_download_grades_like_any_other(root):
    download(root, "ids")
    download(root, "no_ids", minor=0)
    download(root, "added", edit=lambda source: f"{source}\nimport sys; sys.modules")
    download(root, "writes")
    folder = root / "submitted/writes" / NAME
    (folder / "maths.py").unlink()
    notebook = json.loads((folder / "Copy of first.ipynb").read_bytes())
    notebook["cells"].insert(3, code(f"%%writefile maths.py\n{MODULE}"))
    (folder / "Copy of first.ipynb").write_text(json.dumps(notebook))
    results = graded(root, lesson="first")
    for result in results.values():
        assert [mark.share for mark in result.marks.values()] == [1, 1]
        assert "written" not in result.answered
    for result in (results["ids"], results["no_ids"]):
        assert [n.text for n in result.notes] == ["Copy of first.ipynb was graded as first.ipynb."]
        assert not result.review and result.work["double"] == [ANSWERS["double"]]
    assert results["added"].work["double"][0] == "import sys; sys.modules"
    assert any(note.kind == "unclear" for note in results["added"].notes)


def test_only_an_unchanged_set_up_is_taken_out():
    cell = set_up_cell("x = 1  \ny = 2")
    assert without_set_up(cell) == without_set_up(cell.replace("  \n", "\n") + "\n") == ""
    assert without_set_up(f"a = 0\n{cell}\nb = 3") == "a = 0\nb = 3"
    for edited in (cell.replace("y = 2", "y = 3"), f"{cell}; z = 3", cell.rpartition("\n")[0]):
        assert without_set_up(edited) == edited


def test_links():
    kept = "[a](https://x.org/b.ipynb) [b](#top) ![c](c.png) `f[0](x)`\n```\ng[1](y)\n```"
    assert without_file_links(kept) == kept
    linked = "[`x[0]`](../02-b/my%20lesson.ipynb#part) and [data](data/a.csv)"
    assert without_file_links(linked) == "`x[0]` (`02-b/my lesson.ipynb`) and data (`data/a.csv`)"


def test_files_too_large_for_a_notebook(root, tmp_path, monkeypatch):
    monkeypatch.setattr(colab, "_MOST_MEGABYTES", 0.2)
    with pytest.raises(Refusal, match="too large for one notebook"):
        colab.write_handout(Course.open(root), NAME, tmp_path / "out.zip")
    assert not (tmp_path / "out.zip").exists()
