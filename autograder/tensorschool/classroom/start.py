"""`tensorschool start`: a learner's own copy of the course, open in JupyterLab."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tensorschool.checking import records
from tensorschool.errors import Refusal
from tensorschool.files import copy_missing, shipped_edition


def copy_course(folder: Path) -> list[Path]:
    """Adds what is missing. A record is nobody's work, so one that cannot be read is replaced."""
    edition = shipped_edition()
    if folder.resolve().is_relative_to(edition.resolve()):
        raise Refusal(f"{folder} is the course's master copy. Choose another folder.")
    for shipped in edition.glob(f"*/*{records.SUFFIX}"):
        own = folder / shipped.relative_to(edition)
        try:
            if own.exists():
                records.read(own)
        except Refusal:
            own.unlink()
    return copy_missing(edition, folder)


def open_lab(folder: Path, first_time: bool, options: list[str]) -> int:
    first = min(folder.glob("*/*.ipynb")).relative_to(folder).as_posix()
    command = [sys.executable, "-m", "jupyterlab", *options]
    command += [f"--LabApp.default_url=/lab/tree/{first}"] if first_time else []
    command += ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    os.chdir(folder)
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that Ctrl+C reaches Lab alone
    signal.signal(signal.SIGINT, lambda *_: None)  # Lab gets Ctrl+C too, and needs time to stop
    return subprocess.call(command)
