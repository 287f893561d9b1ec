"""nbgrader's `collect`, made safe for an exchange that a whole class can write to."""

import os
import shutil
import stat
from datetime import datetime
from pathlib import Path
from typing import Any

from nbgrader.exchange.default import ExchangeCollect
from nbgrader.utils import ignore_patterns
from traitlets import Bool


class Collect(ExchangeCollect):  # type: ignore[misc]
    """Takes resubmissions. Skips work under another's name, and copies nothing through a link."""

    update = Bool(True).tag(config=True)

    def _path_to_record(self, path: str) -> dict[str, Any]:
        folder = Path(path)
        try:
            record: dict[str, Any] = super()._path_to_record(path)
            # The instructor may hand in for anyone.
            honest = folder.lstat().st_uid == os.getuid() or folder.owner() == record["username"]
            if honest and folder.is_dir() and not folder.is_symlink():
                return record
        except Exception:  # anyone can put any name there
            pass
        self.log.warning(
            "Skipping %s: it is not a submission of the student it names.", folder.name
        )
        return {"username": "", "filename": folder.name, "timestamp": datetime.min}

    def init_src(self) -> None:
        super().init_src()
        self.src_records: list[dict[str, Any]] = [r for r in self.src_records if r["username"]]

    def do_copy(self, src: str, dest: str, log: object = None) -> None:
        directory, owner = self.coursedir, Path(src).lstat().st_uid
        ignored = ignore_patterns(directory.ignore, directory.include, directory.max_file_size)

        def copy(source: str, target: str) -> None:
            # Checked once it is open, because its owner can swap it for a link at any moment.
            with os.fdopen(
                os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb"
            ) as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and status.st_uid == owner:
                    Path(target).write_bytes(file.read())

        def left_out(folder: str, names: list[str]) -> list[str]:
            links = [name for name in names if Path(folder, name).is_symlink()]
            return [*links, *ignored(folder, [name for name in names if name not in links])]

        try:
            shutil.copytree(src, dest, ignore=left_out, copy_function=copy)
        except OSError as error:  # one student's odd file must not stop the class's collection
            self.log.warning("Could not collect all of %s: %s", Path(src).name, error)
