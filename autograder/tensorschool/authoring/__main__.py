"""`make notebooks`. Paths under solutions/, if any are given, limit it to those lessons."""

import sys
from pathlib import Path

from tensorschool.authoring.build import build
from tensorschool.errors import Refusal

try:
    for changed in build(Path("solutions"), Path("notebooks"), [Path(p) for p in sys.argv[1:]]):
        print(f"updated {changed}")
except Refusal as refusal:
    sys.exit(str(refusal))
