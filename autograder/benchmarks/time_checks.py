"""Prints the seconds that the first and second `check` of each exercise in a notebook take."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

from tensorschool.authoring.solutions import quietly, run
from tensorschool.notebook import code, reading

cells = [c for c in reading.cells_of(reading.read(Path(sys.argv[1]))) if c.kind == "code"]
needed = code.trimmed([c.source for c in cells], [i for i, c in enumerate(cells) if c.grade_id])
namespace, times = {}, {}
with quietly():
    for index, (cell, source) in enumerate(zip(cells, needed, strict=True)):
        for _ in range(2 if cell.checks else 1):
            start = time.perf_counter()
            with suppress(NotImplementedError):
                run(source, f"<cell {index}>", namespace)
            for name in cell.checks:
                times.setdefault(name, []).append(time.perf_counter() - start)
print(json.dumps(times))
