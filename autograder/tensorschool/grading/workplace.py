"""Lays out the folder in which a submitted notebook runs."""

import ast
from collections.abc import Mapping
from pathlib import PurePosixPath

from tensorschool.notebook.code import analyse
from tensorschool.notebook.handed_in import HandedIn
from tensorschool.notebook.notes import Note
from tensorschool.sandbox.supervisor import Workplace


def lay_out(
    work: HandedIn, notebook: str, chapter_files: Mapping[str, bytes], starters: Mapping[str, str]
) -> tuple[Workplace, list[Note]]:
    """The student's files where they put them, and the chapter's own beside the notebook."""
    folder, notes = PurePosixPath(notebook).parent, []
    files = {PurePosixPath(name): content for name, content in work.files.items()}
    # An LMS may have put a module in another folder than the notebook that imports it.
    files = {folder / p.name: files[p] for p in reversed(files) if p.suffix == ".py"} | files
    for name, starter in starters.items():
        if folder / name not in files:
            stem = name.removesuffix(".py")
            renamed = [
                p for p in files if p.parent == folder and p.suffix == ".py" and stem in p.stem
            ]
            renamed = [p for p in renamed if p.name not in starters and p.name not in chapter_files]
            files[folder / name] = files[renamed[0]] if len(renamed) == 1 else starter.encode()
            found = (
                Note("repaired", f"{renamed[0].name} was graded as {name}.", name)
                if len(renamed) == 1
                else None
            )
            notes.append(found or Note("unreadable", f"No {name} was handed in.", name))
    for name, content in chapter_files.items():
        if files.get(folder / name, content).replace(b"\r\n", b"\n") != content.replace(
            b"\r\n", b"\n"
        ):
            notes.append(Note("repaired", f"{name} was replaced by the course's own copy."))
    files = {folder / name: content for name, content in chapter_files.items()} | {
        path: content
        for path, content in files.items()
        if not path.is_relative_to(folder) or str(path.relative_to(folder)) not in chapter_files
    }
    return Workplace(_without_clashes(files), folder), notes


def _without_clashes(files: dict[PurePosixPath, bytes]) -> dict[str, bytes]:
    """Where a file has the name of a folder, keeps whichever comes first."""
    kept: dict[PurePosixPath, bytes] = {}
    folders: set[PurePosixPath] = set()
    for path, content in files.items():
        if path not in folders and kept.keys().isdisjoint(path.parents):
            kept[path] = content
            folders.update(path.parents)
    return {str(path): content for path, content in kept.items()}


def module_text(workplace: Workplace, module: str) -> str:
    content = workplace.files.get(str(workplace.folder / f"{module}.py"), b"")
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def definition_lines(text: str, name: str) -> slice:
    """The lines of the last statement that defines a name, or an empty slice at the end."""
    count = len(text.split("\n"))
    for node in reversed(analyse(text).tree.body):
        if name in analyse(ast.unparse(node)).defines:
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
            return slice(first - 1, node.end_lineno)
    return slice(count, count)


def with_reference(workplace: Workplace, module: str, name: str, reference: str) -> Workplace:
    """The workplace, with the reference's code in place of one answer in a module."""
    text = module_text(workplace, module)
    lines = text.split("\n")
    lines[definition_lines(text, name)] = [reference]
    changed = {str(workplace.folder / f"{module}.py"): "\n".join(lines).encode()}
    return Workplace({**workplace.files, **changed}, workplace.folder)
