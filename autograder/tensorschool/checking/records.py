"""The file beside a lesson that lets a learner check answers without having the reference."""

import zlib
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import msgspec

from tensorschool.checking.model import Check
from tensorschool.checking.values import Data
from tensorschool.errors import Refusal

SUFFIX = ".checks"
_HEADER = b"tensorschool record 1\n"
# Raise it whenever the same answer gives another observation, so that stored ones are made again.
OBSERVER_VERSION: int = 2


class Record(Data, frozen=True):
    lesson: str
    title: str
    checks: dict[str, Check]
    given: tuple[str, ...]  # digests of the lesson's own code cells
    stamp: str  # digest of the solution's code, to tell when the record is out of date


def digest(text: str) -> str:
    return sha256(text.strip().encode(errors="replace")).hexdigest()[:16]


def to_bytes(record: Record) -> bytes:
    return _HEADER + zlib.compress(msgspec.msgpack.encode(record))


def read(path: Path) -> Record:
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _read(path: Path, modified: int) -> Record:
    content = path.read_bytes()
    advice = "Get a fresh copy of it from where you got the notebook."
    if not content.startswith(_HEADER):
        raise Refusal(f"{path.name} was not made for this version of tensorschool. {advice}")
    try:
        return msgspec.msgpack.decode(zlib.decompress(content[len(_HEADER) :]), type=Record)
    except (zlib.error, msgspec.DecodeError):
        raise Refusal(f"{path.name} is damaged. {advice}") from None


def in_folder(folder: Path) -> list[Record]:
    paths = sorted(path for path in folder.glob(f"*{SUFFIX}") if not path.name.startswith("."))
    if not paths:
        raise Refusal(
            f"There is no {SUFFIX} file in {folder}. A lesson needs the one that came with it, "
            "in the same folder."
        )
    return [read(path) for path in paths]
