"""Stops `make` with advice if this Python cannot install the tested versions.

It runs before anything is installed, also on a Python that is too old for the package.
"""

import platform
import subprocess
import sys

OLDEST_MACOS = 14  # of the wheels of the torch that constraints.txt pins


def obstacle(python, machine, macos):
    """Why the install would fail, or "". `macos` is its major version, or 0 on another system."""
    if macos and machine != "arm64":
        return (
            "PyTorch no longer supports Intel Macs, so the course cannot be installed with this "
            "Python. Use Google Colab: see docs/colab.md. If your Mac has an Apple chip, this "
            "Python was built for Intel: install one from python.org."
        )
    if python < (3, 11):
        return "Python 3.11 or later is needed. Try: make PYTHON=python3.12"
    if 0 < macos < OLDEST_MACOS:
        return (
            f"The tested PyTorch needs macOS {OLDEST_MACOS} or later, and this is macOS {macos}. "
            "Update macOS, or install an older PyTorch: see Macs in docs/learners.md."
        )
    return ""


def macos_version():
    if sys.platform != "darwin":
        return 0
    # `platform.mac_ver` says 10.16 in a Python that was built for an older macOS.
    return int(subprocess.check_output(["sw_vers", "-productVersion"]).split(b".")[0])


if __name__ == "__main__":
    sys.exit(obstacle(sys.version_info, platform.machine(), macos_version()) or None)
