"""Runs the cells of a JSON list in a kernel, and replaces the list by what each one showed.

Usage: run_in_kernel.py CELLS SIGNAL. The kernel is interrupted when the file SIGNAL appears.
"""

import json
import sys
import threading
import time
from pathlib import Path

from jupyter_client.manager import start_new_kernel

cells, signal = map(Path, sys.argv[1:])
manager, client = start_new_kernel(startup_timeout=300)
shown = []


def interrupt():
    while not signal.exists():
        time.sleep(0.2)
    manager.interrupt_kernel()


def keep(message):
    content = message["content"]
    shown[-1] += content.get("data", {}).get("text/plain", "") + content.get("ename", "")


threading.Thread(target=interrupt, daemon=True).start()
try:
    for source in json.loads(cells.read_text()):
        shown.append("")
        client.execute_interactive(source, output_hook=keep, stop_on_error=False, timeout=300)
finally:
    client.stop_channels()
    manager.shutdown_kernel(now=True)
cells.write_text(json.dumps(shown))
