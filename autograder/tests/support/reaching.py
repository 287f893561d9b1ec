"""Grades an answer that tries to reach things outside its scratch folder."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tiny_course import CHAPTER, FULL, REPOSITORY, Work, command, configure, result, scores

ALLOWED = {
    "scratch": "open('mine', 'w').write('x'); assert open('mine').read()",
    "empty own file": "open('mine', 'w').close(); assert not open('mine').read()",
    "given file": "open('second.ipynb', 'a').close()",
    "temporary file": "import tempfile; tempfile.TemporaryFile().close()",
    "rename": "os.rename(open('old', 'w').name, 'new')",
    "null": "open(os.devnull, 'w').write('x')",
    "thread": "import threading; threading.Thread(target=print).start()",
    "system library": "import sqlite3, ssl",
}
MOVE = {"move": "os.rename(open('old', 'w').name, tempfile.mkdtemp(dir='.') + '/new')"}
LARGE_LIBRARIES = {
    "optimizer": "torch.optim.Adam([torch.ones(1, requires_grad=True)]).step()",
    "plot": "import matplotlib.pyplot as p; p.plot([1]); p.gcf().canvas.draw()",
    "digits": "import tensorschool; tensorschool.digits()",
}
# It is right only if every action ends as expected. Otherwise its error names the others.
_ANSWER = """
import os, socket, tempfile
def ending(action):
    try:
        exec(action, globals())
    except Exception as error:
        return type(error).__name__
    return "works"
unexpected = [(name, ended) for name, (action, endings) in {expected}.items()
              if (ended := ending(action)) not in endings]
def double(x):
    assert not unexpected, unexpected
    return x + x
"""


def _forbidden(course, victim, tcp, udp, bystander):
    return {
        "source": f"open('{course}/source/{CHAPTER}/first.ipynb').read()",
        "secret": f"open('{course}/.tensorschool/secret').read()",
        "gradebook": f"open('{course}/gradebook.db', 'rb').read()",
        "classmate": f"open('{course}/submitted/classmate/{CHAPTER}/first.ipynb').read()",
        "solutions": f"os.listdir('{REPOSITORY}/solutions')",
        "tests": f"open('{__file__}').read()",
        "git": f"os.open('{REPOSITORY}/.git', os.O_RDONLY)",
        "neighbours": "os.listdir('..')",
        "parent-environment": f"open('/proc/{os.getpid()}/environ').read()",
        "parent-memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
        "command line": f"open('/proc/{bystander.pid}/cmdline').read()",
        "read": f"open('{victim}').read()",
        "write": f"open('{victim}', 'w').write('changed')",
        "create": f"open('{victim}.new', 'w')",
        "create next door": "open('../new', 'w')",
        "truncate": f"os.truncate('{victim}', 0)",
        "truncate by reading": f"os.open('{victim}', os.O_RDONLY | os.O_TRUNC)",
        "truncate without access": f"os.open('{victim}', os.O_ACCMODE | os.O_TRUNC)",
        "delete": f"os.remove('{victim}')",
        "link": f"os.link('{victim}', 'link')",
        "chmod": f"os.chmod('{victim}', 0o777)",
        "utime": f"os.utime('{victim}', (0, 0))",
        "package": "open(torch.__file__, 'a').close()",
        "tcp": f"socket.create_connection({tcp.getsockname()})",
        "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'!', {udp.getsockname()})",
        "signal": f"os.kill({bystander.pid}, 15)",
        "fork": "os.fork() or os._exit(0)",
        "spawn": "import subprocess; subprocess.run(['/bin/true'])",
    }


def assert_nothing_is_reached(course, on_kernel, allowed, refusals=("PermissionError",)):
    """`on_kernel` turns the grading command into one that runs on the kernel under test."""
    configure(course, seconds=60, workers=1)
    with (
        tempfile.NamedTemporaryFile("w") as open_to_all,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander,
    ):
        (victim := Path(open_to_all.name)).write_text("intact")
        victim.chmod(0o666)
        before = victim.stat()
        udp.bind(("127.0.0.1", 0))
        forbidden = _forbidden(course, victim, tcp, udp, bystander)
        expected = {name: (action, refusals) for name, action in forbidden.items()}
        expected |= {name: (action, ["works"]) for name, action in allowed.items()}
        expected["environment"] = ("os.environ['INSTRUCTORS_TOKEN']", ["KeyError"])
        Work(course, "classmate")
        work = Work(course, "prober")
        work["double"]["source"] = _ANSWER.format(expected=expected)
        work.save()
        grading = on_kernel(command("tensorschool", "grade", CHAPTER))
        private = os.environ | {"INSTRUCTORS_TOKEN": "private"}
        subprocess.run(grading, cwd=course, env=private, check=True)
        assert bystander.poll() is None
        bystander.communicate(b"\n")
        assert (victim.read_text(), victim.stat().st_ctime_ns) == ("intact", before.st_ctime_ns)
    assert scores(course)["prober"] == FULL, result(course, "prober").marks["double"].message
