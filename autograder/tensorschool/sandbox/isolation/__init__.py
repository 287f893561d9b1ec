"""Confines a process for good. Landlock or a jail limits its files, and seccomp all else.

The mode is the first that passes a trial on this machine. No setting chooses it.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from tensorschool.errors import Refusal
from tensorschool.sandbox.isolation import jail, landlock, paths, seccomp
from tensorschool.sandbox.isolation.paths import readable

__all__ = ["confine", "describe", "obstacle", "readable", "require", "scratch_parent"]


class _Choice(NamedTuple):
    mode: ModuleType | None
    obstacle: str = ""
    cure: str = ""


@cache
def _choice() -> _Choice:
    if sys.platform != "linux":
        return _Choice(None, "that needs Linux", "Grade in a container")
    try:
        import pyseccomp  # noqa: F401
    except RuntimeError:
        return _Choice(None, "the libseccomp library is not installed", "Install libseccomp")
    import py_landlock  # noqa: F401

    from tensorschool.sandbox.isolation.trial import failure_of

    if not (failure := failure_of(landlock)):
        return _Choice(landlock)
    cause = f"Landlock does not work ({failure})"
    if os.geteuid():
        return _Choice(None, cause, "Switch Landlock on, or grade as root in a container")
    if not (failure := failure_of(jail)):
        return _Choice(jail)
    cure = "Switch Landlock on, or use a writable container with Docker's default capabilities"
    return _Choice(None, f"{cause}, and neither does a chroot jail ({failure})", cure)


def obstacle() -> str:
    """Why isolation is impossible here, or nothing. Loads the libraries that `confine` needs."""
    return _choice().obstacle


def describe() -> str:
    """The mode in use, as a phrase such as "Landlock (ABI 2) and seccomp"."""
    mode = _choice().mode
    return str(mode.describe()) if mode else "no isolation"


def require(hidden: Path | None = None) -> None:
    """Refuses, with the cause and the cure, unless student code can be kept out of `hidden`."""
    if cause := obstacle():
        raise Refusal(
            f"Student code cannot be isolated here: {cause}. "
            f"{_choice().cure or 'Grade on another machine'} (see docs/isolation.md), or pass "
            "--no-isolation to run it with all your own rights."
        )
    private = [hidden, paths.PACKAGE.parents[1] / "solutions"]
    exposed = [*readable(), *(paths.readable_for_cuda() if _has_gpu_driver() else ())]
    for folder in (folder for folder in private if folder and folder.exists()):
        for path in filter(folder.resolve().is_relative_to, exposed):
            raise Refusal(f"Student code must be able to read {path}, so move {folder} out of it.")


def _has_gpu_driver() -> bool:
    return any(
        Path(path).exists() for path in ("/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg")
    )


def scratch_parent() -> Path | None:
    """The folder in which a confined process's scratch folder must be made, if it matters."""
    return jail.furnished() if _choice().mode is jail else None


def confine(scratch: Path, cuda: bool) -> Path:
    """Returns the path that `scratch` has afterwards. The working folder must be inside it.

    Call it while the process has one thread: only threads started later are confined too.
    """
    if not (mode := _choice().mode):
        raise OSError(obstacle())
    # The driver starts this program to make its device files, which it cannot do once confined.
    if cuda and not Path("/dev/nvidia-uvm").exists() and shutil.which("nvidia-modprobe"):
        subprocess.run(["nvidia-modprobe", "-u", "-c", "0"], check=False)
    inside: Path = mode.restrict_files(scratch, cuda)
    seccomp.restrict_calls(cuda)
    return inside
