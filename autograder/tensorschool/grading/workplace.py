"""Lays out the folder in which a submitted notebook runs."""

import ast
from collections.abc import Mapping
from pathlib import PurePosixPath

from tensorschool.notebook.code import analyse
from tensorschool.notebook.handed_in import HandedIn
from tensorschool.notebook.matching import names_in
from tensorschool.notebook.notes import Note
from tensorschool.notebook.reading import Cell
from tensorschool.sandbox.protocol import STRAY_MODULES
from tensorschool.sandbox.supervisor import Workplace


def lay_out(
    work: HandedIn, notebook: str, chapter_files: Mapping[str, bytes], starters: Mapping[str, str]
) -> tuple[Workplace, list[Note]]:
    """The student's files where they put them, and the chapter's own beside the notebook."""
    folder, notes = PurePosixPath(notebook).parent, []
    own = {PurePosixPath(name): content for name, content in work.files.items()}
    files = {folder / name: content for name, content in chapter_files.items()}
    for path in (path for path in files if path in own and not _same(files[path], own[path])):
        notes.append(Note("repaired", f"{path.name} was replaced by the course's own copy."))
    scripts = {p: content for p, content in own.items() if p.suffix == ".py" and p not in files}
    for name, starter in starters.items():
        others = {
            p: text for p, text in scripts.items() if p.name == name or p.name not in starters
        }
        files[folder / name], note = _answer_module(folder / name, starter, others)
        notes += [note] if note else []
    files |= {path: content for path, content in own.items() if path not in files}
    # An LMS may have put a module in another folder than the notebook that imports it.
    for path in (path for path in scripts if path.parent != folder):
        files.setdefault(PurePosixPath(STRAY_MODULES, path.name), scripts[path])
    return Workplace(_without_clashes(files), folder), notes


def _same(one: bytes, other: bytes) -> bool:
    return one.replace(b"\r\n", b"\n").strip() == other.replace(b"\r\n", b"\n").strip()


def _answer_module(
    path: PurePosixPath, starter: str, scripts: Mapping[PurePosixPath, bytes]
) -> tuple[bytes, Note | None]:
    """The file at `path` if it holds work, or else another that defines the starter's functions."""
    changed = {p: text for p, text in scripts.items() if not _same(text, starter.encode())}
    if path in changed:
        return changed[path], None
    names = analyse(starter).functions
    copies = [p for p, text in changed.items() if 2 * len(names & _defined(text)) > len(names)]
    if copies:
        text = f"{copies[0]} was graded as {path.name}."
        return changed[copies[0]], Note("unclear" if copies[1:] else "repaired", text, path.name)
    missing = Note("unreadable", f"No {path.name} was handed in.", path.name)
    return starter.encode(), None if path in scripts else missing


def _defined(script: bytes) -> set[str]:
    return names_in([Cell("text", script.decode("utf-8-sig", errors="replace"))])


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
