"""What lessons import. Each name loads on first use, so the command line starts without torch."""

from importlib import import_module
from typing import Any

_HOMES = {
    "check": "learner",
    "hint": "learner",
    "progress": "learner",
    "expect_error": "display.errors",
    "show": "display.grids",
    "show_memory": "display.grids",
    "show_images": "display.images",
    "pick_device": "checking.devices",
    "digits": "data",
    "exercise": "authoring.exercises",
    "prediction": "authoring.exercises",
    "case": "authoring.cases",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tensorschool' has no attribute {name!r}")
    return getattr(import_module(f"tensorschool.{_HOMES[name]}"), name)
