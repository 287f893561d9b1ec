"""Where the course's own files are, and how a folder is replaced without half-written states."""

import shutil
from collections.abc import Mapping
from pathlib import Path


def shipped_edition() -> Path:
    """The student edition: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return (
        package / "notebooks"
        if (package / "notebooks").exists()
        else package.parents[1] / "notebooks"
    )


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file so that it is never left empty or half written."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes a folder so that it is whole or absent, even if the process is killed."""
    draft, old = (folder.with_name(f".{folder.name}.{state}") for state in ("new", "old"))
    for leftover in (draft, old):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    write_files(draft, files)
    if folder.exists():
        folder.rename(old)
    draft.rename(folder)
    shutil.rmtree(old, ignore_errors=True)


def copy_missing(source: Path, target: Path) -> list[Path]:
    """Copies the files that `target` lacks, and returns them. Nothing is overwritten."""
    copied = []
    for path in sorted(source.rglob("*")):
        relative = path.relative_to(source)
        hidden = any(part.startswith(".") for part in relative.parts)
        if path.is_file() and not hidden and not (target / relative).exists():
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            copied.append(Path(shutil.copyfile(path, target / relative)))
    return copied
