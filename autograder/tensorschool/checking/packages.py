"""The packages that answers may rely on at grading."""

import sys
from collections.abc import Iterable
from pathlib import Path

# tensorschool depends on these, so every grader has them.
_ALWAYS = {"IPython", "einops", "matplotlib", "numpy", "sklearn", "tensorschool", "torch", "tqdm"}
_ALWAYS |= {"PIL", "__main__", "mpl_toolkits", "scipy", *sys.stdlib_module_names}


def package_warning(used: Iterable[str], promised: Iterable[str], folder: Path) -> str:
    """A warning about the packages that the grader may lack. Empty if there are none."""
    local = {path.stem for path in folder.iterdir()}
    names = " and ".join(
        f"`{name}`" for name in sorted({*used} - _ALWAYS - {*promised, "", *local})
    )
    return names and (
        f"Warning: this uses {names}, which may not be installed where your work is graded. "
        "Do without it, or ask your instructor."
    )
