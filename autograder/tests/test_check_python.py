"""What `make` says before it installs anything."""

import os
import subprocess
import sys

import pytest

from tiny_course import REPOSITORY

AS_A_MAC = """
import platform, runpy, sys
sys.platform, platform.machine = "darwin", lambda: sys.argv[1]
runpy.run_path("autograder/check_python.py", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("machine", "macos", "advice"),
    [("x86_64", "15.1", "Intel Macs"), ("arm64", "13.6.1", "macOS 14"), ("arm64", "14.0", "")],
)
def test_on_a_mocked_mac(tmp_path, machine, macos, advice):
    (tmp_path / "sw_vers").write_text(f"#!/bin/sh\necho {macos}\n")
    (tmp_path / "sw_vers").chmod(0o755)
    done = subprocess.run(
        [sys.executable, "-c", AS_A_MAC, machine],
        cwd=REPOSITORY,
        env=os.environ | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert advice in done.stderr and done.returncode == bool(advice)
