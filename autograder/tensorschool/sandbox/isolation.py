"""Confines the calling process for good: Landlock for files, seccomp for everything else."""

import errno
import os
import socket
import sys
import sysconfig
from functools import cache
from pathlib import Path

from tensorschool.errors import Refusal

_OLDEST_LANDLOCK = 3  # Linux 6.2, the first that can refuse to truncate a file

# What Python and torch need to compute and to use files. There is no fork, exec, connect, chmod,
# chown, utime or mount here. Landlock decides which paths the file calls may touch.
_SYSTEM_CALLS = """
access arch_prctl brk chdir clock_getres clock_gettime clock_nanosleep close close_range dup dup2
dup3 epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 exit exit_group faccessat faccessat2
fadvise64 fchdir fdatasync fstat fstatfs fsync ftruncate futex get_mempolicy getcpu getcwd
getdents getdents64 getegid geteuid getgid getgroups getitimer getpeername getpgrp getpid getppid
getpriority getrandom getrlimit getrusage getsockname getsockopt gettid gettimeofday getuid lseek
lstat madvise mbind membarrier mincore mkdir mkdirat mmap mprotect mremap msync munmap nanosleep
newfstatat open openat pause pipe pipe2 poll ppoll pread64 preadv pselect6 pwrite64 pwritev read
readlink readlinkat readv recvfrom recvmsg rename renameat renameat2 restart_syscall rmdir rseq
rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sched_get_priority_max
sched_get_priority_min sched_getaffinity sched_getparam sched_getscheduler sched_yield select
sendfile sendmsg sendto set_mempolicy set_robust_list set_tid_address setsockopt shutdown
sigaltstack stat statfs statx sysinfo time times umask uname unlink unlinkat write writev
"""
# CUDA's driver talks to its devices by ioctl, and listens on a local socket as it starts.
_CUDA_CALLS = "bind getpgid ioctl listen memfd_create mlock munlock"
_OWN_SIGNALS = (0, 2, 6, 10, 11, 14, 15)  # none, INT, ABRT, USR1, SEGV, ALRM and TERM
_CLONE_THREAD = 0x10000
_SET_THREAD_NAME = 15
_PLAIN_FCNTLS = (0, 1, 2, 3, 4, 1030)  # duplicate, and get or set flags; no signals or locks
_PLAIN_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)  # isatty, blocking, inheritance


def require(hidden: Path | None = None) -> None:
    """Refuses, naming the cause, where isolation is impossible."""
    if cause := obstacle():
        raise Refusal(
            f"Student code cannot be isolated here: {cause}. Grade on another machine, or pass "
            "--no-isolation to run it with all your own rights."
        )
    for path in readable():
        if hidden and hidden.resolve().is_relative_to(path):
            raise Refusal(f"Student code must be able to read {path}, so move {hidden} out of it.")


def obstacle() -> str:
    """Why isolation is impossible here, or nothing. Loads the libraries that `confine` needs."""
    if sys.platform != "linux":
        return "that needs Linux"
    import py_landlock

    try:
        if py_landlock.get_abi_version() < _OLDEST_LANDLOCK:
            return "this kernel's Landlock is older than that of Linux 6.2"
    except py_landlock.LandlockError:
        return "this kernel has no Landlock, or has it switched off"
    try:
        import pyseccomp  # noqa: F401
    except RuntimeError:
        return "the libseccomp library is not installed"
    return ""


@cache
def readable() -> list[Path]:
    """Python, its packages and the system's libraries. Of a checkout, only the package itself."""
    paths: list[str | Path] = [Path(__file__).parents[1], sysconfig.get_path("stdlib")]
    paths += [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    paths += [Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")]
    paths += ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/fonts"]
    paths += ["/usr/share/zoneinfo", "/sys/devices/system/cpu", "/sys/devices/system/node"]
    paths += ["/etc/ld.so.cache", "/proc/cpuinfo", "/proc/meminfo", "/dev/urandom"]
    return [Path(path).resolve() for path in paths if Path(path).exists()]


def confine(scratch: Path, cuda: bool) -> None:
    """Call it while the process has one thread: only threads started later are confined too."""
    _confine_files(scratch, cuda)
    _confine_calls(cuda)


def _confine_files(scratch: Path, cuda: bool) -> None:
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False).allow_read_write(scratch)
    rules.add_path_rule(scratch, access=AccessFs.REFER)
    paths, devices = [*readable(), Path("/proc/self")], [Path(os.devnull)]
    if cuda:
        folders = ["/proc/driver/nvidia", "/proc/devices", "/proc/sys/vm", "/sys/bus/pci"]
        folders += ["/sys/devices", "/sys/module", "/usr/local/cuda", "/usr/local/nvidia"]
        folders += os.environ.get("LD_LIBRARY_PATH", "").split(":")
        paths += [Path(folder) for folder in folders if folder and Path(folder).exists()]
        devices += [*Path("/dev").glob("nvidia*"), *Path("/dev").glob("dxg")]
        devices.append(Path("/proc/self/task"))  # the driver names its threads
    for path in paths:
        listing = AccessFs.READ_DIR if path.is_dir() else AccessFs(0)
        rules.add_path_rule(path, access=AccessFs.READ_FILE | listing)
    both_ways = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
    rules.add_path_rule(*devices, access=both_ways).apply()


def _confine_calls(cuda: bool) -> None:
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg, SyscallFilter

    calls = SyscallFilter(ERRNO(errno.EPERM))
    for name in _SYSTEM_CALLS.split() + (_CUDA_CALLS.split() if cuda else []):
        calls.add_rule(ALLOW, name)
    # seccomp cannot see clone3's flags. Told that it is missing, the C library uses clone.
    calls.add_rule(ERRNO(errno.ENOSYS), "clone3")
    calls.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    # Not SIGKILL, which the grader takes for the machine's doing.
    for name, signal_at in (("kill", 1), ("tgkill", 2)):
        for number in _OWN_SIGNALS:
            calls.add_rule(ALLOW, name, Arg(0, EQ, os.getpid()), Arg(signal_at, EQ, number))
    calls.add_rule(ALLOW, "prlimit64", Arg(2, EQ, 0))
    calls.add_rule(ALLOW, "prctl", Arg(0, EQ, _SET_THREAD_NAME))
    for command in _PLAIN_FCNTLS:
        calls.add_rule(ALLOW, "fcntl", Arg(1, EQ, command))
    for request in () if cuda else _PLAIN_IOCTLS:
        calls.add_rule(ALLOW, "ioctl", Arg(1, EQ, request))
    # Without connect, a local stream socket reaches nobody. A datagram socket would.
    for name in ("socketpair", "socket") if cuda else ("socketpair",):
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            calls.add_rule(ALLOW, name, Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, kind))
    calls.load()
