"""Prints the seconds that the first and second `check` of each exercise in a notebook take."""

import json
import sys
import time
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from tensorschool import check
from tensorschool.authoring.references import run_cell
from tensorschool.notebook import reading
from tensorschool.notebook.planner import Dependencies

cells = [c for c in reading.cells_of(reading.read(Path(sys.argv[1]))) if c.kind == "code"]
dependencies = Dependencies([cell.source for cell in cells])
needed = dependencies.trimmed(dependencies.closure(i for i, c in enumerate(cells) if c.grade_id))
namespace, times = {"check": check}, {}
with redirect_stdout(StringIO()):
    for index, (cell, source) in enumerate(zip(cells, needed, strict=True)):
        with suppress(NotImplementedError):
            run_cell(source, f"<cell {index}>", namespace)
        for name in cell.checks * 2:
            start = time.perf_counter()
            exec(f"check({name!r})", namespace)
            times.setdefault(name, []).append(time.perf_counter() - start)
print(json.dumps(times))
