"""IPython's own shell, without a terminal or child processes, and going on after an error."""

import base64
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import CodeType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from IPython.utils.text import SList
from traitlets.config import Config

from tensorschool.checking.model import Failure
from tensorschool.checking.observing.learner_code import failure_of
from tensorschool.notebook.code import as_python, is_plain_python
from tensorschool.sandbox.protocol import LONGEST_OUTPUT, MOST_FIGURES, Captured

# Commands that change no file of the notebook's. A package that is missing is named on import.
_HARMLESS = re.compile(
    r"[^>&;]*\b(pip3?|conda|mamba) [^>&;]*|\s*(cat|echo|head|ls|nvidia-smi|pwd)\b[^>&;]*"
)


class _Silent(DisplayHook):
    """Keeps a cell's value in `_` and `Out`, without the cost of formatting it."""

    def write_output_prompt(self) -> None:
        pass

    def compute_format_data(self, result: object) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}


class Shell(InteractiveShell):
    capturing = False

    def __init__(self, **options: Any) -> None:
        self.before_statement: Callable[[CodeType], bool] = lambda statement: True
        self.on_failure: Callable[[Failure], None] = lambda failure: None
        self._first_failure: Failure | None = None
        self._stop_at_error = self._in_statement = False
        config = Config(HistoryManager={"enabled": False})
        super().__init__(config=config, displayhook_class=_Silent, **options)

    def run_statements(self, source: str, stop_at_error: bool = False) -> Any:
        """Runs a cell, and returns the value of its last expression."""
        self._stop_at_error = stop_at_error
        value = self.run_cell(source, store_history=True).result
        if figures := sys.modules.get("tensorschool.sandbox.figures"):
            try:
                figures.show()
            except Exception:
                self.showtraceback()
        return value

    def capture(self, cells: Sequence[str], stop_at_error: bool) -> Captured:
        self.capturing, self._first_failure = (
            not stop_at_error,
            None,
        )  # nobody sees a test's figures
        with capture_output() as output:
            for source in cells[:-1]:
                if (value := self.run_statements(source)) is not None:
                    display(value)
            value = self.run_statements(cells[-1], stop_at_error)
            shown = {} if value is None else self.display_formatter.format(value)[0]  # type: ignore[union-attr]
        self.capturing = False
        bundles = [displayed.data for displayed in output.outputs]
        images = [bundle["image/png"] for bundle in [*bundles, shown] if "image/png" in bundle]
        texts = [f"{b.get('text/plain', '')}\n" for b in bundles if "image/png" not in b]
        return Captured(
            _shortened(output.stdout + "".join(texts)),
            _shortened(output.stderr),
            "" if "image/png" in shown else _shortened(shown.get("text/plain", "")),
            tuple(base64.b64decode(i) if isinstance(i, str) else i for i in images[:MOST_FIGURES]),
            self._first_failure,
        )

    def transform_cell(self, raw_cell: str) -> str:
        if is_plain_python(raw_cell):  # a hundred times quicker than IPython's own test
            return raw_cell
        return as_python(raw_cell) if "\n" in raw_cell.strip() else super().transform_cell(raw_cell)

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        mentioned = "await" in raw_cell or "async" in raw_cell
        return mentioned and super().should_run_async(raw_cell, **options)

    async def run_code(
        self, code_obj: CodeType, result: Any = None, *, async_: bool = False
    ) -> bool:
        if self._in_statement:  # a magic such as %run runs cells of its own
            return bool(await super().run_code(code_obj, result, async_=async_))
        if not self.before_statement(code_obj):
            return False
        self._in_statement = True
        try:
            return await super().run_code(code_obj, result, async_=async_) and self._stop_at_error
        finally:
            self._in_statement = False

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        if error := sys.exception():
            self._fail(failure_of(error))

    showsyntaxerror = showindentationerror = showtraceback

    def show_usage_error(self, exc: BaseException) -> None:
        self._fail(failure_of(exc))

    def _fail(self, failure: Failure) -> None:
        self._first_failure = self._first_failure or failure
        self.on_failure(failure)

    def system(self, cmd: str) -> None:
        """Stands in for `!command`, since the sandbox can start no process."""
        cmd = self.var_expand(cmd, depth=1)
        if re.fullmatch(r"\s*mkdir\s[^;&|<>$*~{]+", cmd):
            for folder in (word for word in shlex.split(cmd)[1:] if not word.startswith("-")):
                Path(folder).mkdir(parents=True, exist_ok=True)
        elif not _HARMLESS.fullmatch(cmd):
            self.getoutput(cmd)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> SList:
        raise PermissionError(f"the shell command `{cmd.strip()}` cannot be run here")

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "inline"

    def ask_exit(self) -> None:
        pass

    def _tee(self, channel: str) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # IPython would keep all printed text in memory


def _shortened(text: str) -> str:
    """Of long output, the beginning and the end."""
    half = LONGEST_OUTPUT // 2 - 10
    text = text if len(text) <= LONGEST_OUTPUT else f"{text[:half]}\n[…]\n{text[-half:]}"
    return text.encode(errors="replace").decode()
