"""Opens the zips that come back from an LMS and from students, within limits."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from tensorschool.classroom.downloads import Bundle
from tensorschool.errors import Refusal

MOST_FILES = 100_000
MOST_GIGABYTES = 20
MOST_MEGABYTES_EACH = 500  # for one student
_LONGEST_NAME = 200  # bytes

Entries = dict[PurePosixPath, zipfile.ZipInfo]
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@contextmanager
def opened(file: Path | IO[bytes], name: str) -> Iterator[tuple[zipfile.ZipFile, Entries]]:
    """The zip and its files, without those that desktops add. Nothing is unpacked yet."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGED:
        raise Refusal(f"{name} is not a zip file.") from None
    with archive:
        infos = archive.infolist()
        if len(infos) > MOST_FILES:
            raise Refusal(f"{name} holds more than the limit of {MOST_FILES:,} files.")
        if sum(info.file_size for info in infos) > MOST_GIGABYTES * 2**30:
            raise Refusal(f"{name} unpacks to more than the limit of {MOST_GIGABYTES} GB.")
        entries = {}
        for info in infos:
            text = info.filename.replace("\\", "/")
            path = PurePosixPath(text)
            if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", text):
                raise Refusal(f"{name} holds {info.filename!r}, which points outside its folder.")
            if info.file_size > MOST_MEGABYTES_EACH * 2**20:
                raise Refusal(f"{name} holds {text!r}, over the limit of {MOST_MEGABYTES_EACH} MB.")
            clutter = any(part.startswith((".", "__MACOSX", "__pycache__")) for part in path.parts)
            if path.parts and not text.endswith("/") and not clutter:
                entries[path] = info
        yield archive, entries


def unpack(archive: zipfile.ZipFile, entries: Entries, bundle: Bundle) -> dict[str, bytes]:
    """A zip that the student handed in is unpacked too, one level deep."""
    files: dict[str, bytes] = {}
    room = MOST_MEGABYTES_EACH * 2**20

    def take(source: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
        nonlocal room
        if (room := room - info.file_size) < 0:
            raise Refusal(f"they pass the limit of {MOST_MEGABYTES_EACH} MB.")
        try:
            return source.read(info)
        except _DAMAGED as error:
            raise Refusal(str(error)) from None

    for name, path in bundle.files.items():
        content = take(archive, entries[path])
        if name.lower().endswith(".zip"):
            with opened(io.BytesIO(content), name) as (inner, inner_entries):
                files |= {
                    f"{name[:-4]}/{p}": take(inner, info) for p, info in inner_entries.items()
                }
        elif name != "timestamp.txt" or not bundle.feedback_prefix:  # an LMS's time is not theirs
            files[name] = content
    for name in files:
        path = PurePosixPath(name)
        too_long = (
            max(len(part.encode(errors="replace")) for part in (*path.parts, "")) > _LONGEST_NAME
        )
        inside_file = any(str(parent) in files for parent in path.parents)
        if path.is_absolute() or not path.parts or ".." in path.parts or too_long or inside_file:
            raise Refusal(f"{name[:80]!r} cannot be a file's name.")
    return files
