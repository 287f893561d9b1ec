"""What the grader and the process that runs student code say to each other."""

import struct
from typing import IO, Any, NamedTuple, TypeAlias

import msgspec

from tensorschool.checking.model import Attempt, Case, Task
from tensorschool.checking.values import Data

LONGEST_MESSAGE = 256 * 2**20

FIRST_RUN, RETRIED_STATEMENTS, RETRIED_CHECKS = range(3)


class Place(NamedTuple):
    """How far a child has got. It only ever grows."""

    phase: int
    step: int
    statement: int


class Limits(Data, frozen=True):
    seconds: float = 10.0
    memory_mb: int = 2048
    scratch_mb: int = 200
    notebook_mb: int = 50
    isolation: bool = True


class Run(Data, frozen=True, tag=True):
    source: str
    answers: tuple[str, ...] = ()  # the exercises whose answer this cell is


class Observe(Data, frozen=True, tag=True):
    task: Task
    rounds: tuple[tuple[Case, ...], ...]  # inputs only


class Job(Data, frozen=True):
    folder: str
    limits: Limits
    steps: tuple[Run | Observe, ...]
    skipped: tuple[tuple[int, int], ...] = ()  # statements that had to be stopped before


class Ready(Data, frozen=True, tag=True):
    """Sent before any student code runs, so this message alone can be trusted."""

    fault: str = ""


class Started(Data, frozen=True, tag=True):
    place: Place


class Observed(Data, frozen=True, tag=True):
    attempts: tuple[Attempt, ...]


class Finished(Data, frozen=True, tag=True):
    pass


Message: TypeAlias = Ready | Started | Observed | Finished


def send(file: IO[bytes], message: Data) -> None:
    content = msgspec.msgpack.encode(message)
    file.write(struct.pack("<I", len(content)) + content)
    file.flush()


def receive(file: IO[bytes], kind: Any) -> Any:
    """The next message, or None once the other side is gone or talks nonsense."""
    try:
        (length,) = struct.unpack("<I", file.read(4))
        if length <= LONGEST_MESSAGE:
            return msgspec.msgpack.decode(file.read(length), type=kind)
    except (OSError, ValueError, struct.error, msgspec.DecodeError, RecursionError):
        pass
    return None
