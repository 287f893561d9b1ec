"""Tries one mode of isolation in a throwaway process."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from tensorschool.sandbox.isolation import jail, landlock, seccomp

_CONFINED = "confined"
_PROGRAM = f"import sys, {__name__} as trial; trial.main(*sys.argv[1:])"


def failure_of(mode: ModuleType) -> str:
    """Why the mode does not work on this machine, or nothing."""
    try:
        with (
            tempfile.TemporaryDirectory(dir=jail.own_folder() if mode is jail else None) as root,
            tempfile.NamedTemporaryFile() as outside,
        ):
            Path(outside.name).chmod(0o666)
            scratch = tempfile.mkdtemp(dir=jail.scratch_parent(Path(root)))
            command = [sys.executable, "-P", "-c", _PROGRAM, mode.__name__, scratch, outside.name]
            pipe = subprocess.PIPE
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
            ) as process:
                assert process.stdout
                said: str = process.stdout.readline().strip()
                process.kill()  # the grader must be able to stop it, and to remove its files
    except OSError as error:
        return str(error)
    return "" if said == _CONFINED else said or "the process that tried it ended"


def main(mode: str, scratch: str, outside: str) -> None:
    try:
        os.chdir(scratch)
        import pyseccomp  # noqa: F401  # it cannot be loaded later

        (jail if mode == jail.__name__ else landlock).restrict_files(Path(scratch), False)
        seccomp.restrict_calls(False)
        Path("own").write_bytes(b"")
        print(_what_is_left_open(outside) or _CONFINED, flush=True)
    except Exception as error:
        print(error, flush=True)
    sys.stdin.read()


def _what_is_left_open(outside: str) -> str:
    attempts: dict[str, Callable[[], object]] = {
        "read a file outside": lambda: os.open(outside, os.O_RDONLY),
        "write a file outside": lambda: os.open(outside, os.O_WRONLY),
        "truncate a file outside": lambda: os.open(outside, os.O_RDONLY | os.O_TRUNC),
        "open a socket": socket.socket,
        "start a process": lambda: os.fork() or os._exit(0),
    }
    for action, attempt in attempts.items():
        with suppress(OSError):
            attempt()
            return f"a confined process could still {action}"
    return ""
