"""Choosing a mode of isolation, and what a confined process is left with."""

import os
import socket
import subprocess
import sys

import pytest

from other_kernels import with_landlock
from tensorschool.errors import Refusal
from tensorschool.sandbox import isolation
from tensorschool.sandbox.isolation import mirror, paths

needs_landlock = pytest.mark.skipif("Landlock" not in isolation.describe(), reason="no Landlock")
DESCRIBE = "from tensorschool.sandbox import isolation; print(isolation.describe())"
AS_THE_DRIVER = """
import errno, os, pathlib, socket
from tensorschool.sandbox import isolation
isolation.confine(pathlib.Path.cwd(), cuda=True)
with socket.socket(socket.AF_UNIX) as client:
    assert client.connect_ex("daemon") == errno.ENOENT
held = {os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")}
assert {f"/proc/{os.getpid()}", f"/proc/{os.getpid()}/task", "/proc/devices"} <= held
if os.path.exists("/proc/modules"):
    open("/proc/modules").read()
"""


@needs_landlock
def test_the_mode_is_named(tmp_path):
    command = with_landlock(1, tmp_path / "kernel", [sys.executable, "-c", DESCRIBE])
    assert subprocess.check_output(command, text=True) == "Landlock (ABI 1) and seccomp\n"


@needs_landlock
def test_a_landlock_that_enforces_nothing_is_not_used(tmp_path):
    command = with_landlock(1, tmp_path / "kernel", [sys.executable, "-c", DESCRIBE])
    with (tmp_path / "kernel" / "sitecustomize.py").open("a") as file:
        file.write("library.restrict_self = lambda *arguments: None")
    assert "Landlock" not in subprocess.check_output(command, text=True)


@needs_landlock
def test_the_cuda_driver_is_told_that_there_is_no_daemon(tmp_path):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(tmp_path / "daemon"))
        daemon.listen()
        done = subprocess.run([sys.executable, "-c", AS_THE_DRIVER], cwd=tmp_path)
    assert done.returncode == 0


@needs_landlock
def test_a_course_that_student_code_could_read_is_refused(tmp_path, monkeypatch):
    with pytest.raises(Refusal, match="must be able to read"):
        isolation.require(hidden=paths.PACKAGE / "sandbox")
    monkeypatch.setenv("LD_LIBRARY_PATH", f".:{tmp_path.parent}")
    monkeypatch.setattr(isolation, "_has_gpu_driver", lambda: True)
    with pytest.raises(Refusal, match=f"must be able to read {tmp_path.parent},"):
        isolation.require(hidden=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_mirror_follows_its_original_and_only_its_owner_can_change_it(tmp_path):
    real, root = tmp_path / "real", tmp_path / "root"
    for folder in (real / "lib" / "site-packages", root / "kept"):
        folder.mkdir(parents=True)
    modes = {"plain": 0o644, "private": 0o600, "open": 0o666, "changed": 0o644, "removed": 0o644}
    for name, mode in modes.items():
        (real / "lib" / name).write_text(name)
        (real / "lib" / name).chmod(mode)
    for other in (real / "beside", real / "lib" / "site-packages" / "other"):
        other.write_text("not wanted")
    (tmp_path / "link").symlink_to("real")
    mirror.update(root, [tmp_path / "link" / "lib"], keep={"kept"})
    for name in ("changed", "removed"):
        (real / "lib" / name).unlink()
    (real / "lib" / "changed").write_text("new")
    mirror.update(root, [tmp_path / "link" / "lib"], keep={"kept"})

    files = [path for path in root.rglob("*") if path.is_file()]
    expected = {"plain": "plain", "private": "private", "open": "open", "changed": "new"}
    assert {path.name: path.read_text() for path in files} == expected
    assert {path.stat().st_mode & 0o007 for path in files} == {0o004}
    assert os.path.samefile(f"{root}{tmp_path}/link/lib/plain", real / "lib" / "plain")  # noqa: PTH121
    assert (real / "lib" / "private").stat().st_mode & 0o777 == 0o600
    assert (root / "kept").exists()
