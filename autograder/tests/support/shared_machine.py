"""A private view of this machine, with Unix accounts and a checkout that they can all reach.

Nothing here touches the real accounts or the real checkout. It needs root and bubblewrap.
"""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tiny_course import REPOSITORY, write_solutions

PASSWORD = "a synthetic password"
_FIRST_UID = 61000


class Machine:
    def __init__(self, place, users):
        self.place, self.uids = place, {name: _FIRST_UID + n for n, name in enumerate(users)}
        place.chmod(0o755)
        self._add_accounts()
        self._binds = self._plan_mounts()

    def home(self, user):
        return self.place / "home" / user

    def _add_accounts(self):
        hashing = ["openssl", "passwd", "-6", PASSWORD]
        hashed = subprocess.check_output(hashing, text=True).strip()
        lines = {"passwd": "", "group": "", "shadow": ""}
        for user, uid in self.uids.items():
            lines["passwd"] += f"{user}:x:{uid}:{uid}::{self.home(user)}:/bin/sh\n"
            lines["group"] += f"{user}:x:{uid}:\n"
            lines["shadow"] += f"{user}:{hashed}:20000::::::\n"
            self.home(user).mkdir(parents=True)
            shutil.chown(self.home(user), uid, uid)
        for name, added in lines.items():
            real = [] if name == "shadow" else Path("/etc", name).read_text().splitlines(True)
            others = (line for line in real if line.partition(":")[0] not in self.uids)
            (self.place / name).write_text("".join(others) + added)

    def _plan_mounts(self):
        binds = ["--dev-bind", "/", "/"]
        for name in ("passwd", "group", "shadow"):
            binds += ["--ro-bind", self.place / name, f"/etc/{name}"]
        # Python or the checkout may lie in root's own home.
        python = Path(sys.base_prefix)
        closed = {
            p for path in (python, REPOSITORY) for p in path.parents if not p.stat().st_mode & 1
        }
        for folder in sorted(closed):
            binds += ["--perms", "755", "--tmpfs", folder]
        for parent in sorted({*python.parents, *REPOSITORY.parents}):
            binds += ["--perms", "755", "--dir", parent]
        binds += ["--ro-bind", python, python]

        checkout = self.place / "checkout"
        for part in ("autograder", "docs", "notebooks", ".venv/etc"):
            shutil.copytree(REPOSITORY / part, checkout / part)
        shutil.copy(REPOSITORY / "pyproject.toml", checkout)
        write_solutions(checkout / "solutions")
        (checkout / ".git").mkdir()
        binds += ["--bind", checkout, REPOSITORY]
        binds += ["--bind", REPOSITORY / ".venv", REPOSITORY / ".venv"]
        return [*binds, "--bind", checkout / ".venv/etc", REPOSITORY / ".venv/etc"]

    def command(self, user, *arguments):
        become = []
        if user != "root":
            become = [
                "setpriv",
                f"--reuid={user}",
                f"--regid={user}",
                "--clear-groups",
                "--reset-env",
            ]
        view = ["bwrap", *self._binds, "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        return [*map(str, [*view, "--chdir", self.place, *become, *arguments])]

    def run(self, user, script):
        return subprocess.run(
            self.command(user, "sh", "-c", script), capture_output=True, text=True
        )


@contextmanager
def shared_machine(*users):
    with tempfile.TemporaryDirectory() as place:
        yield Machine(Path(place), users)
