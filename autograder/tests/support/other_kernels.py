"""Runs a command as it would run on an older kernel, or in a container without Landlock."""

import ctypes
import errno
import os
import sys

# A kernel enforces only the rights that it is asked to handle, so an older version is real.
_LANDLOCK = """
import py_landlock, py_landlock.landlock as library
py_landlock.get_abi_version = library.get_abi_version = lambda: min({abi}, real())
real, create = py_landlock.landlock_sys.get_abi_version, library.create_ruleset
def create_ruleset(attributes):
    if attributes.scoped & py_landlock.Scope.SIGNAL:
        raise py_landlock.RulesetError("unknown scope")
    return create(attributes)
library.create_ruleset = create_ruleset
"""
# The numbers of Docker's default capabilities.
DOCKER = {0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31}
KILL, CHROOT = 5, 18
_DROP_CAPABILITY = 24


def with_landlock(abi, folder, command):
    """Landlock of that version, which rejects the signal scope as some RHEL 9 kernels do."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_LANDLOCK.format(abi=abi))
    return ["env", f"PYTHONPATH={folder}", *command]


def without_landlock(command, capabilities=DOCKER):
    """Landlock's system calls fail, and root has only these capabilities."""
    return [sys.executable, __file__, ",".join(map(str, capabilities)), *command]


def _main(capabilities, *command):
    from pyseccomp import ALLOW, ERRNO, SyscallFilter

    for dropped in set(range(64)) - {int(number) for number in capabilities.split(",")}:
        ctypes.CDLL(None).prctl(_DROP_CAPABILITY, ctypes.c_ulong(dropped))
    calls = SyscallFilter(ALLOW)
    for name in ("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"):
        calls.add_rule(ERRNO(errno.ENOSYS), name)
    calls.load()
    os.execvp(command[0], command)


if __name__ == "__main__":
    _main(*sys.argv[1:])
