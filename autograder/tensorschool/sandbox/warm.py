"""The process that loads torch once and forks a child for each notebook.

It is started with a bare environment and is never sent a job, so a child inherits no secret and
nothing of another student's. With `--once` it runs one job itself, which needs no fork.
"""

import gc
import os
import signal
import socket
import sys
import time
from importlib import import_module

from tensorschool.sandbox import runner


def main(arguments: list[str]) -> None:
    if arguments == ["--once"]:
        incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        runner.serve(runner.prepare(), incoming, outgoing)
        os._exit(0)
    for module in arguments:
        import_module(module)
    shell = runner.prepare()
    gc.freeze()  # or the children's collectors would copy every page
    control = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        child = os.fork()
        if not child:
            try:
                control.close()
                channel = socket.socket(fileno=descriptors[0])
                runner.serve(shell, channel.makefile("rb"), channel.makefile("wb"))
            finally:
                os._exit(0)
        os.close(descriptors[0])
        try:
            control.sendall(child.to_bytes(4))
            while control.recv(1) == b"?":  # until the grader is done with the child, or is gone
                control.sendall(b"y" if _was_killed(child) else b"n")
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        control.sendall(b".")
    os._exit(0)


def _was_killed(child: int) -> bool:
    """Whether the child ends by SIGKILL within a second. It is left to be waited for."""
    for _ in range(100):
        if ended := os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return ended.si_code == os.CLD_KILLED and ended.si_status == signal.SIGKILL
        time.sleep(0.01)
    return False


if __name__ == "__main__":
    main(sys.argv[1:])
