"""Limits the calling process to a list of system calls."""

import errno
import os
import socket

# What Python and torch need to compute and to use files. There is no fork, exec, connect, chmod,
# chown, utime or mount here. Landlock or the jail decides which paths the file calls may touch.
_SYSTEM_CALLS = """
access arch_prctl brk chdir clock_getres clock_gettime clock_nanosleep close close_range dup dup2
dup3 epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 exit exit_group faccessat faccessat2
fadvise64 fchdir fdatasync fstat fstatfs fsync ftruncate futex get_mempolicy getcpu getcwd
getdents getdents64 getegid geteuid getgid getgroups getitimer getpeername getpgrp getpid getppid
getpriority getrandom getrlimit getrusage getsockname getsockopt gettid gettimeofday getuid lseek
lstat madvise mbind membarrier mincore mkdir mkdirat mmap mprotect mremap msync munmap nanosleep
newfstatat pause pipe pipe2 poll ppoll pread64 preadv pselect6 pwrite64 pwritev read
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


def restrict_calls(cuda: bool) -> None:
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg, SyscallFilter

    calls = SyscallFilter(ERRNO(errno.EPERM))
    for name in _SYSTEM_CALLS.split() + (_CUDA_CALLS.split() if cuda else []):
        calls.add_rule(ALLOW, name)
    # Landlock checks the access mode, but before Linux 6.2 not O_TRUNC. So a file may be truncated
    # only if it is opened for writing. It checks nothing for mode 3, which is left out here.
    for name, flags_at in (("open", 1), ("openat", 2)):
        calls.add_rule(
            ALLOW, name, Arg(flags_at, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)
        )
        for writing in (os.O_WRONLY, os.O_RDWR):
            calls.add_rule(ALLOW, name, Arg(flags_at, MASKED_EQ, os.O_ACCMODE, writing))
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
    if cuda:  # the driver looks for the MPS daemon's socket, and goes on if there is none
        calls.add_rule(ERRNO(errno.ENOENT), "connect")
    calls.load()
