"""The file beside a lesson that lets a learner check answers without having the reference."""

import zlib
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tensorschool.checking.model import Check, Observation
from tensorschool.checking.values import Data, Fields, Items, Other, Value, is_plain_key
from tensorschool.errors import Refusal

SUFFIX = ".checks"
_HEADER = b"tensorschool record 2\n"
_HEADER_1 = b"tensorschool record 1\n"
# Raise it whenever the same solution gives another record, so that stored ones are made again.
OBSERVER_VERSION: int = 2

_LONGEST_STRING_1 = 2000
_DESCRIPTIONS_1 = {
    f"an object of type `{name}`": "a set"
    for name in ("set", "frozenset", "dict_keys", "dict_items", "odict_keys", "odict_items")
}


class Record(Data, frozen=True):
    lesson: str
    title: str
    checks: dict[str, Check]
    given: tuple[str, ...]  # digests of the lesson's own code cells
    stamp: str  # digest of the solution's code, to tell when the record is out of date
    packages: tuple[str, ...] = ()  # that the chapter promises, beyond those always installed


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
    if not content.startswith((_HEADER, _HEADER_1)):
        raise Refusal(f"{path.name} was not made for this version of tensorschool. {advice}")
    try:
        record = msgspec.msgpack.decode(zlib.decompress(content[len(_HEADER) :]), type=Record)
    except (zlib.error, msgspec.DecodeError):
        raise Refusal(f"{path.name} is damaged. {advice}") from None
    upgraded: Record = record if content.startswith(_HEADER) else _from_version_1(record)
    return upgraded


class _Outline(Data, frozen=True):
    """A record with its checks left undecoded."""

    lesson: str
    title: str
    checks: dict[str, msgspec.Raw]


@cache
def exercises_in(shipped: Path) -> frozenset[str]:
    """The names of a shipped record's exercises. This is much quicker than reading it."""
    packed = zlib.decompress(shipped.read_bytes()[len(_HEADER) :])
    return frozenset(msgspec.msgpack.decode(packed, type=_Outline).checks)


def _from_version_1(part: Any) -> Any:
    """Converts any part of a record of version 1, which kept less of some values.

    It cut strings short, wrote dict keys without their types, and knew sets and the like only by
    a description. An answer is compared with as much as was kept.
    """
    match part:
        case Other() if part.text in _DESCRIPTIONS_1:
            return Other(_DESCRIPTIONS_1[part.text])
        case Fields():
            fields = {key: _value_from_version_1(value) for key, value in part.fields.items()}
            return Fields(fields, untyped_keys=not all(map(is_plain_key, fields)))
        case Items():
            return replace(part, items=tuple(map(_value_from_version_1, part.items)))
        case Observation():
            changed = _from_version_1(Fields(part.changed)).fields
            return replace(part, result=_value_from_version_1(part.result), changed=changed)
        case Data():
            return replace(part, **_from_version_1(asdict(part)))
        case dict():
            return {key: _from_version_1(value) for key, value in part.items()}
        case tuple():
            return tuple(map(_from_version_1, part))
        case _:
            return part


def _value_from_version_1(value: Value) -> Any:
    cut_short = isinstance(value, str) and len(value) == _LONGEST_STRING_1
    return Other("a long string") if cut_short else _from_version_1(value)
