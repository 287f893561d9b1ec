"""`handout --for colab`: lessons that each carry the checker and their own files."""

import ast
import base64
import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorschool.authoring.edition import to_bytes
from tensorschool.checking import records
from tensorschool.classroom.handouts import released_chapter
from tensorschool.errors import Refusal
from tensorschool.gradebook.course import Course
from tensorschool.notebook import reading
from tensorschool.notebook.chapter import Chapter, Files
from tensorschool.notebook.colab_edition import set_up_cell, without_file_links
from tensorschool.notebook.lesson import Lesson

_PACKAGE = Path(__file__).parents[1]
_TEMPLATE = Path(__file__).with_name("colab_set_up.py")
_PUBLIC = ("__init__.py", "__init__.pyi", "viz.py")
# Small dependencies that pip knows by their import names. Each is installed only if it is used.
_FROM_PIP = ("einops", "lazy_loader", "markupsafe", "msgspec", "psutil", "tqdm")
_DRIVE = "/content/drive/MyDrive/tensorschool"
# A cell goes to the kernel as one message, and Jupyter's web server takes up to 10 MB.
_MOST_MEGABYTES = 9
_LINE_LENGTH = 4000


def write_handout(course: Course, name: str, output: Path) -> None:
    chapter, package = released_chapter(course, name), _learner_package()
    if chapter.ordinary:
        raise Refusal(f"{name} has no tensorschool exercise. Hand it out without --for.")
    lessons = {one.file: _notebook(course, chapter, one, package) for one in chapter.lessons}
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, content in lessons.items():
            archive.writestr(f"{name}/{file}", content)


def _notebook(course: Course, chapter: Chapter, lesson: Lesson, package: Files) -> bytes:
    notebook = reading.read(course.folder("release", chapter.name) / lesson.file)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = without_file_links(cell["source"])
    # Collapsed in Colab, and in JupyterLab.
    metadata = {"cellView": "form", "jupyter": {"source_hidden": True}}
    set_up: dict[str, Any] = {"cell_type": "code", "id": "colab-set-up", "metadata": metadata}
    source = _set_up(course, chapter, lesson, package)
    notebook["cells"].insert(0, set_up | {"source": source, "outputs": [], "execution_count": None})
    return to_bytes(notebook)


def _set_up(course: Course, chapter: Chapter, lesson: Lesson, package: Files) -> str:
    own = chapter.starter_files | _records(course, chapter, lesson)
    archive = _packed(
        {f"package/tensorschool/{name}": content for name, content in package.items()}
        | {f"lesson/{name}": content for name, content in own.items()}
    )
    # Half of what may be handed in is left for the student's outputs.
    if len(archive) > (most := min(_MOST_MEGABYTES, course.settings.notebook_mb / 2)) * 2**20:
        raise Refusal(
            f"With the files of {chapter.name}, {lesson.file} would be over {most:g} MB, which is "
            "too large for one notebook. Release smaller files, or hand it out without --for."
        )
    code = [content for name, content in (package | own).items() if name.endswith(".py")]
    text = b"".join([*code, *(cell.released.encode() for cell in lesson.code_cells)])
    from_pip = [
        name
        for name in _FROM_PIP
        if name in chapter.settings.packages
        or any(f"{word} {name}".encode() in text for word in ("import", "from"))
    ]
    drive_folder = f"{_DRIVE}/{course.root.name}/{chapter.name}" if chapter.modules else ""
    return set_up_cell(
        f"{_TEMPLATE.read_text('utf-8')}\n\n"
        f'set_up_tensorschool("""\n{archive}\n""", {from_pip!r}, {drive_folder!r})\n'
        "del set_up_tensorschool"
    )


def _records(course: Course, chapter: Chapter, lesson: Lesson) -> Files:
    """The lesson's record, and those of the exercises that its own build on."""
    needed = {name for one in lesson.exercises.values() for name in one.uses}
    lessons = [one for one in chapter.lessons if one is lesson or needed & one.exercises.keys()]
    files = (one.name + records.SUFFIX for one in lessons)
    return {file: (course.folder("release", chapter.name) / file).read_bytes() for file in files}


def _packed(files: Files) -> str:
    """A compressed archive, as lines of Base64."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    text = base64.b64encode(buffer.getvalue()).decode()
    return "\n".join(text[at : at + _LINE_LENGTH] for at in range(0, len(text), _LINE_LENGTH))


def _learner_package() -> Files:
    """The modules that lessons import, and all of the package that those import in turn."""
    files: Files = {}
    waiting = [_PACKAGE / name for name in _PUBLIC]
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(_PACKAGE).as_posix()) not in files and path.is_file():
            files[name] = path.read_bytes()
            waiting += [path.with_name("__init__.py"), *_imported_by(files[name])]
    return dict(sorted(files.items()))


def _imported_by(source: bytes) -> Iterator[Path]:
    """The files of the package that a module's imports could mean."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module:
            parts = node.module.split(".")
            if node.level or parts.pop(0) == "tensorschool":  # only the top level is relative
                for name in ["/".join(parts), *("/".join([*parts, a.name]) for a in node.names)]:
                    yield from (_PACKAGE / name / "__init__.py", _PACKAGE / f"{name}.py")
