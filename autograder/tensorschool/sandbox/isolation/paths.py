"""The paths that student code may read."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
SYSTEM_DATA = ("/etc/ld.so.cache", "/usr/share/fonts", "/usr/share/zoneinfo")
_HARDWARE = (
    *("/dev/urandom", "/proc/cpuinfo", "/proc/meminfo"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node"),
)
_CUDA = (
    *("/proc/devices", "/proc/driver/nvidia", "/proc/modules", "/proc/sys/vm", "/sys/bus/pci"),
    *("/sys/devices", "/sys/module", "/usr/local/cuda", "/usr/local/nvidia"),
)


def python_code() -> list[Path]:
    """The standard library and installed packages. Of a checkout, only the package itself."""
    installed = [
        Path(entry) for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))
    ]
    return [PACKAGE, Path(sysconfig.get_path("stdlib")), *installed]


def library_folders() -> list[Path]:
    """Where shared libraries are installed."""
    system = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"]
    return [Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib"), *map(Path, system)]


@cache
def readable() -> list[Path]:
    return _existing([*python_code(), *library_folders(), *SYSTEM_DATA, *_HARDWARE])


def readable_for_cuda() -> list[Path]:
    """What the driver reads in addition."""
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return _existing([*_CUDA, *(folder for folder in libraries if folder.startswith("/"))])


def _existing(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(path).resolve() for path in paths if os.access(path, os.F_OK)]
