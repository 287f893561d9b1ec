"""Timing commands, making synthetic classes, and printing figures beside their targets."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

import psutil

from tensorschool.classroom.setup import init
from tensorschool.classroom.synthetic import fill_in

REPOSITORY = Path(__file__).parents[2]
SOLUTIONS = REPOSITORY / "solutions"


@dataclass
class Cost:
    seconds: float
    megabytes: float  # the peak over all its processes, when asked for


def run(folder, program, *arguments, codes=(0,), memory=False):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while memory and process.poll() is None:
            peak = max(peak, _memory_of(process))
            time.sleep(1)
        code, seconds = process.wait(), time.perf_counter() - start
        log.seek(0)
        if code not in codes:
            sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return Cost(seconds, peak / 2**20)


def _memory_of(process):
    """Pages that forks share are counted once."""
    try:
        family = [member.memory_full_info() for member in [process, *process.children(True)]]
    except psutil.Error:
        return 0
    return sum(getattr(info, "pss", info.uss) for info in family)


def synthetic_class(root, chapter, size):
    """Makes a course with work handed in, and returns the score that each student deserves.

    Students get from half to all of their answers right, in varying ways. Two thirds of the rest
    are wrong and a third blank. Each also has a scratch cell of their own in every lesson.
    """
    init(root, SOLUTIONS / chapter)
    deserved = {}
    for student in (f"s{number:04}" for number in range(size)):
        folder, random = root / "submitted" / student / chapter, Random(f"{chapter}{student}")
        shutil.copytree(root / "release" / chapter, folder)
        right = random.uniform(0.5, 1)
        deserved[student] = fill_in(folder, SOLUTIONS / chapter, random, right, (1 - right) * 2 / 3)
        for path in folder.glob("*.ipynb"):
            notebook = json.loads(path.read_bytes())
            source = f"print(torch.rand({random.randint(1, 999)}).sum())"
            cell = {"cell_type": "code", "id": "scratch", "metadata": {}, "source": source}
            notebook["cells"].append(cell | {"outputs": [], "execution_count": None})
            path.write_text(json.dumps(notebook))
    return deserved


def row(what, figure, target="", met=None):
    outcome = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<52}{figure:<50}{target:<14}{outcome}", flush=True)


def ratio(what, stock, ours, target):
    figure = f"{stock / ours:.1f}x ({ours:.1f} s against {stock:.1f} s)"
    row(what, figure, f"{target}x", stock / ours >= target)
