"""Gradescope's autograder and the container recipe, each in a new Debian 12 root file system.

`make test-containers` runs this. It needs root, debootstrap and the package registries.
"""

import os
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

import gradescope_class
from gradescope_class import EXAMPLE, NAME, assert_same_marks, results_in, submit
from other_kernels import without_landlock
from tiny_course import REPOSITORY, scores
from writing import graded

DEBIAN = REPOSITORY / "build" / "debian-12"
WHEELS = os.environ.get("PIP_FIND_LINKS", "")
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "TORCH_INDEX": os.environ.get("TORCH_INDEX", "https://pypi.org/simple"),
    **dict.fromkeys(["SSL_CERT_FILE", "PIP_CERT"], "/etc/host-certificates.pem"),
    **({"PIP_FIND_LINKS": WHEELS} if WHEELS else {}),
}
_ENTER = 'mount -t proc proc "$0/proc" && mount -t tmpfs tmpfs "$0/dev/shm" && exec "$@"'


@pytest.fixture
def system(tmp_path):
    if not DEBIAN.exists():
        shutil.rmtree(draft := DEBIAN.with_suffix(".new"), ignore_errors=True)
        draft.mkdir(parents=True)
        subprocess.run(["debootstrap", "--variant=minbase", "bookworm", draft], check=True)
        draft.rename(DEBIAN)
    subprocess.run(["cp", "-a", DEBIAN, root := tmp_path / "system"], check=True)
    shutil.copy("/etc/resolv.conf", root / "etc")
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/host-certificates.pem")
    if Path(WHEELS).is_absolute():
        shutil.copytree(WHEELS, f"{root}{WHEELS}")
    yield root
    shutil.rmtree(root)


def inside(system, script, folder="/", landlock=False, network=False):
    """Runs a script as root with Docker's default capabilities, unless Landlock is wanted."""
    variables = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
    command = ["chroot", system, "env", "-i", "-C", folder, *variables, "bash", "-ec", script]
    command = command if landlock else without_landlock(command)
    alone = ["unshare", "--mount", "--pid", "--fork", "--kill-child", *["--net"] * (not network)]
    done = subprocess.run(
        [*alone, "sh", "-c", _ENTER, system, *command], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_gradescope(system, tmp_path):
    root, archive = gradescope_class.course_and_zip(tmp_path)
    gradescope_class.unpack(archive, autograder := system / "autograder")
    assert "earn all 8 points" in inside(system, "bash /autograder/source/setup.sh", network=True)
    folders = gradescope_class.hand_in_class(root, "/autograder")
    results = graded(root, NAME, NAME)
    for student, mode in (("partly", "jail"), ("partly", "Landlock"), ("flagged", "jail")):
        submit(folders[student], autograder)
        assert mode in inside(system, "./run_autograder", "/autograder", mode == "Landlock")
        assert_same_marks(results_in(autograder), results[student], scores(root, NAME)[student])


def build(system):
    """Follows the Dockerfile's instructions. Returns its ENV lines as a script."""
    recipe = (REPOSITORY / "docs" / "container" / "Dockerfile").read_text().replace("\\\n", "")
    exports = ""
    for instruction, _, rest in (line.partition(" ") for line in recipe.splitlines()):
        if instruction == "ENV":
            exports += f"export {rest}\n"
        elif instruction == "RUN":
            inside(system, exports + rest, network=True)
        elif instruction == "COPY":
            *sources, target = shlex.split(rest)
            (system / target[1:].rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "-r", *sources, f"{system}{target}"], cwd=REPOSITORY, check=True)
    return exports


def test_the_container_recipe(system):
    exports = build(system)
    shutil.copytree(EXAMPLE, system / "solutions" / NAME)
    (root := system / "course").mkdir()
    inside(system, f"{exports}tensorschool init . --from /solutions", "/course")
    gradescope_class.hand_in_class(root, "/course")
    inside(system, f"{exports}tensorschool grade {NAME}; tensorschool feedback {NAME}", "/course")
    assert scores(root, NAME) == {"partly": 5.5, "flagged": 6}
    assert (root / "feedback" / "partly" / NAME / f"{NAME}.html").exists()
