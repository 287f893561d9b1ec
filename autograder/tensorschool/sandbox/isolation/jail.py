"""Limits the files of the calling process without Landlock: chroot, then an unprivileged user.

Another user alone would still read whatever is world-readable, and write to /tmp. A container may
not mount anything, so the new root folder is a mirror of Python and its libraries.
"""

import ctypes
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from tensorschool.sandbox.isolation import mirror, paths

FOLDER = Path(sys.prefix, "var", "tensorschool")  # on the packages' disk, so hard links work
_SCRATCHES = "tensorschool-scratch"
_USERS = range(61184, 65520)  # reserved for short-lived users, and mapped in rootless containers
_SET_DUMPABLE = 4
_DEVICES = ("/dev/null", "/dev/urandom")
_HARDWARE = ("/proc/cpuinfo", "/proc/meminfo")
_PROCESSORS = ("kernel_max", "online", "possible", "present")


def describe() -> str:
    return "a chroot jail, an unprivileged user and seccomp"


def own_folder() -> Path:
    """The folder of all jails, which only root may enter."""
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FOLDER


def scratch_parent(root: Path) -> Path:
    """The jail's folder for scratch folders. Student code cannot list it."""
    (folder := root / _SCRATCHES).mkdir(exist_ok=True)
    root.chmod(0o755)
    folder.chmod(0o711)
    return folder


@cache
def furnished() -> Path:
    """Brings this Python's jail up to date, and returns its folder for scratch folders."""
    from filelock import FileLock

    code = paths.python_code()
    root = own_folder() / sha256(repr(sorted({*code})).encode()).hexdigest()[:16]
    with FileLock(f"{root}.lock"):
        root.mkdir(exist_ok=True)
        wanted = [*code, *map(Path, paths.SYSTEM_DATA), *_shared_libraries()]
        mirror.update(root, wanted, keep={"dev", "proc", "sys", _SCRATCHES})
        _add_hardware(root)
        return scratch_parent(root)


def _shared_libraries() -> Iterator[Path]:
    for folder in paths.library_folders():
        for pattern in ("*.so*", "*-linux-*/*.so*"):
            yield from folder.glob(pattern)


def _add_hardware(root: Path) -> None:
    """Adds two devices, and copies of the kernel's descriptions of the processor and memory."""
    processors = (f"/sys/devices/system/cpu/{name}" for name in _PROCESSORS)
    for path in map(Path, (*_DEVICES, *_HARDWARE, *processors)):
        copy = root / path.relative_to("/")
        for folder in reversed(copy.parents[: len(path.parents) - 1]):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
        with suppress(OSError):  # Python and torch work without any of them
            if path.is_char_device():
                os.mknod(copy, stat.S_IFCHR, path.stat().st_rdev)
                copy.chmod(0o666 if str(path) == os.devnull else 0o444)
            elif not copy.exists():
                copy.write_bytes(path.read_bytes())
                copy.chmod(0o444)


def restrict_files(scratch: Path, cuda: bool) -> Path:
    """Enters the jail that holds `scratch`, and returns that folder's path as seen from inside."""
    if cuda:
        raise OSError("student code can use a GPU only on a kernel with Landlock")
    root, here = scratch.parents[1], Path.cwd()
    if root.parent != FOLDER:
        raise OSError(f"{scratch} is not inside a jail")
    user = _USERS[os.getpid() % len(_USERS)]
    for path in (scratch, *scratch.rglob("*")):
        os.lchown(path, user, user)
    folder = here.relative_to(root.resolve())
    os.chroot(root)
    os.chdir("/" / folder)
    os.setgroups([])
    os.setresgid(user, user, user)
    os.setresuid(user, user, user)
    ctypes.CDLL(None).prctl(_SET_DUMPABLE, ctypes.c_ulong(1))  # see `as_owner_of`
    return "/" / scratch.relative_to(root)


@contextmanager
def as_owner_of(process: Path) -> Iterator[None]:
    """Lets this thread see the open files of a process, given its folder in /proc.

    Root in a container may not inspect another user's process. For one's own, this does nothing.
    """
    owner, libc = process.stat(), ctypes.CDLL(None)
    group, user = libc.setfsgid(owner.st_gid), libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        libc.setfsuid(user)
        libc.setfsgid(group)
