"""A JupyterHub for one course, with a Unix account for each person. See docs/hub.md."""

import os
import sys
from pathlib import Path

INSTRUCTOR = os.environ["TENSORSCHOOL_INSTRUCTOR"]  # the account that owns the course
COURSE = os.environ["TENSORSCHOOL_COURSE"]  # the folder that `tensorschool init` made
PROGRAMS = Path(sys.executable).parent
SERVER = str(PROGRAMS / "jupyterhub-singleuser")
STUDENTS = str(Path(__file__).resolve().with_name("students"))  # hides the instructor's tools

c = get_config()  # noqa: F821

# People sign in with their Unix passwords. Put a TLS proxy in front of this address.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.Authenticator.allow_all = True
c.Spawner.cmd = [SERVER]
c.Spawner.default_url = "/lab"
c.Spawner.start_timeout = c.Spawner.http_timeout = 120
c.Spawner.environment = {
    "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin",
    "OMP_NUM_THREADS": "2",  # or each student's torch takes every core
}
c.Spawner.args = [
    # Anyone on the machine can listen to a kernel's TCP ports, and so read the code that it runs.
    "--KernelManager.transport=ipc",
    # A login shell, the default, would drop this PATH.
    "--ServerApp.terminado_settings={'shell_command': ['bash']}",
]


def prepare(spawner):
    if spawner.user.name == INSTRUCTOR:
        # Formgrader and terminals work in the folder where Lab starts.
        spawner.cmd = ["env", "--chdir", COURSE, SERVER]
        spawner.notebook_dir = COURSE
        # Lab shows Formgrader in a frame, which the hub forbids unless told otherwise.
        framing = {"headers": {"Content-Security-Policy": "frame-ancestors 'self'"}}
        spawner.args = [*spawner.args, f"--ServerApp.tornado_settings={framing}"]
    else:
        spawner.environment = spawner.environment | {"JUPYTER_CONFIG_PATH": STUDENTS}
    # Many systems make home folders that everyone can read.
    Path(f"~{spawner.user.name}").expanduser().chmod(0o700)


c.Spawner.pre_spawn_hook = prepare
