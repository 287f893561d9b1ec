"""Keeps a copy of some paths under another root folder, which only its owner can change.

Files are hard links where that is possible. There are tens of thousands, so paths are strings.
"""

# ruff: noqa: PTH101, PTH103, PTH114, PTH115, PTH118, PTH211

import os
import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

_Entries = dict[str, os.stat_result]  # by real path, each folder before its content


def update(root: Path, wanted: Iterable[Path], keep: Collection[str]) -> None:
    """Adds what is new or changed, and removes the rest, apart from the top folders in `keep`."""
    entries: _Entries = {}
    for path in wanted:
        if path.exists():
            _add_route(path.absolute(), entries)
            _add_content(str(path.resolve()), entries)
    current = _remove_outdated(str(root), "", entries, {f"/{name}" for name in keep})
    for name, status in entries.items():
        if name not in current:
            _copy(name, f"{root}{name}", status)


def _add_route(path: Path, entries: _Entries) -> None:
    """Adds a path, with every folder and symbolic link on the way to it."""
    reached = "/"
    for part in path.parts[1:]:
        step = os.path.normpath(os.path.join(reached, part))
        if step != "/" and step not in entries:
            entries[step] = os.lstat(step)
            if os.path.islink(step):
                _add_route(Path(reached, os.readlink(step)), entries)
        reached = os.path.realpath(step)


def _add_content(folder: str, entries: _Entries) -> None:
    """Adds all under a folder. A `site-packages` inside it belongs to another environment."""
    with suppress(NotADirectoryError), os.scandir(folder) as found:
        for entry in found:
            with suppress(FileNotFoundError):
                entries[entry.path] = entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False) and entry.name != "site-packages":
                    _add_content(entry.path, entries)


def _remove_outdated(root: str, folder: str, entries: _Entries, keep: set[str]) -> set[str]:
    """Returns the names under `folder` whose copies are still right."""
    current = set()
    for copy in list(os.scandir(root + folder)):
        name, is_folder = f"{folder}/{copy.name}", copy.is_dir(follow_symlinks=False)
        if name in entries and _is_current(copy, name, entries[name]):
            current.add(name)
            if is_folder:
                current |= _remove_outdated(root, name, entries, keep)
        elif name not in keep:
            (shutil.rmtree if is_folder else os.unlink)(copy.path)
    return current


def _is_current(copy: os.DirEntry[str], name: str, original: os.stat_result) -> bool:
    status = copy.stat(follow_symlinks=False)
    if stat.S_IFMT(status.st_mode) != stat.S_IFMT(original.st_mode):
        return False
    if copy.is_symlink():
        return os.readlink(copy.path) == os.readlink(name)
    same = (status.st_size, status.st_mtime_ns) == (original.st_size, original.st_mtime_ns)
    return _others_only_read(status) and (same or copy.is_dir())


def _others_only_read(status: os.stat_result) -> bool:
    return status.st_mode & (stat.S_IROTH | stat.S_IWOTH) == stat.S_IROTH


def _copy(name: str, target: str, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        os.makedirs(target, exist_ok=True)
        os.chmod(target, 0o755)
    elif stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(name), target)
    elif stat.S_ISREG(status.st_mode):
        with suppress(OSError):  # on another disk, for example
            if _others_only_read(status):
                return os.link(name, target)
        with suppress(FileNotFoundError):
            shutil.copyfile(name, target)
            os.chmod(target, 0o644)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    return None
