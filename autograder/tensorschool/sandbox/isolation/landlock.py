"""Limits the files of the calling process with Landlock, of any version."""

import os
from pathlib import Path

from tensorschool.sandbox.isolation import paths


def describe() -> str:
    import py_landlock

    return f"Landlock (ABI {py_landlock.get_abi_version()}) and seccomp"


def restrict_files(scratch: Path, cuda: bool) -> Path:
    """Allows writing only in `scratch`, and returns that path."""
    from py_landlock import AccessFs, Landlock

    # seccomp refuses the network and signals on every kernel. Landlock is not asked to, because
    # some RHEL 9 kernels report a version with the signal scope and then reject that scope.
    rules = Landlock(strict=False).allow_all_network().allow_all_scope()
    rules.allow_read_write(scratch).add_path_rule(scratch, access=AccessFs.REFER)
    readable, devices = [*paths.readable(), Path("/proc/self")], [Path(os.devnull)]
    if cuda:
        readable += paths.readable_for_cuda()
        devices += [*Path("/dev").glob("nvidia*"), *Path("/dev").glob("dxg")]
        devices.append(Path("/proc/self/task"))  # the driver names its threads
    # A rule is tied to an inode, and procfs drops those that nobody holds open.
    for path in (*readable, *devices):
        if path.is_relative_to("/proc"):
            os.open(path, os.O_PATH)
    for path in readable:
        listing = AccessFs.READ_DIR if path.is_dir() else AccessFs(0)
        rules.add_path_rule(path, access=AccessFs.READ_FILE | listing)
    both_ways = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
    rules.add_path_rule(*devices, access=both_ways).apply()
    return scratch
