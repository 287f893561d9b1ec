"""The process that loads torch once and forks a child for each notebook.

It is started with a bare environment and is never sent a job, so a child inherits no secret and
nothing of another student's. With `--once` it runs one job itself, which needs no fork.
"""

import gc
import os
import signal
import socket
import sys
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
            control.recv(1)  # the grader is done with the child, or is gone
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        control.sendall(b".")
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
