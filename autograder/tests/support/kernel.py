"""Run All in a real IPython kernel. Each kernel is forked from a process that has loaded torch."""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from jupyter_client import BlockingKernelClient, write_connection_file

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "ipykernel.kernelapp",
        "ipykernel.debugger",
        "matplotlib.pyplot",
        "nbformat",
        "tensorschool.learner",
    ]
)


def _serve(folder, connection):
    from ipykernel.kernelapp import IPKernelApp

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the kernel's greeting
    sys.path[:] = [entry for entry in sys.path if entry]
    IPKernelApp.launch_instance(["-f", connection, "--HistoryManager.enabled=False"])


def run_all(notebook):
    """The text of everything that is displayed, until the first cell that fails."""
    shown = []

    def keep(message):
        shown.append(message["content"].get("data", {}).get("text/plain", ""))

    with tempfile.TemporaryDirectory() as private:
        connection, _ = write_connection_file(
            f"{private}/k.json", ip=f"{private}/k", transport="ipc"
        )
        kernel = _forks.Process(target=_serve, args=(notebook.parent, connection))
        kernel.start()
        client = BlockingKernelClient(connection_file=connection)
        try:
            client.load_connection_file()
            client.start_channels(hb=False)
            client.kernel_info(reply=True, timeout=200)
            client.get_iopub_msg(timeout=200)
            for cell in json.loads(Path(notebook).read_bytes())["cells"]:
                if cell["cell_type"] == "code":
                    source = "".join(cell["source"])
                    reply = client.execute_interactive(source, output_hook=keep, timeout=200)
                    if reply["content"]["status"] != "ok":
                        break
        finally:
            client.stop_channels()
            kernel.kill()
            kernel.join()
    return list(filter(None, shown))
