"""What the grader and the process that runs student code say to each other."""

import struct
from typing import IO, Any, NamedTuple, TypeAlias

import msgspec

from tensorschool.checking.model import Attempt, Failure
from tensorschool.checking.values import Data
from tensorschool.notebook.planner import Step

LONGEST_MESSAGE = 256 * 2**20
STRAY_MODULES = ".stray"  # in a scratch folder: modules to import if no other has their name
MOST_FIGURES, LARGEST_FIGURE, LONGEST_OUTPUT = 12, 2 * 2**20, 20_000  # for each cell

FIRST_RUN, RETRIED_STATEMENTS, RETRIED_CHECKS = range(3)


class Place(NamedTuple):
    """How far a child has got. It only ever grows."""

    phase: int
    step: int
    statement: int  # from 1; 0 while the cell is compiled


class Limits(Data, frozen=True):
    seconds: float = 10.0
    memory_mb: int = 2048
    scratch_mb: int = 200
    notebook_mb: int = 50
    isolation: bool = True


class Gpu(Data, frozen=True):
    id: str  # as in CUDA_VISIBLE_DEVICES
    share_mb: int = 0  # of its memory, for one process; 0 is no limit


class Job(Data, frozen=True):
    scratch: str  # the folder that the code may write to
    folder: str  # the notebook's own, where it runs
    limits: Limits
    steps: tuple[Step, ...]
    skipped: tuple[tuple[int, int], ...] = ()  # statements that had to be stopped before
    gpu: Gpu | None = None  # None is the simulated device


class Ready(Data, frozen=True, tag=True):
    """Sent before any student code runs, so this message alone can be trusted."""

    fault: str = ""


class Started(Data, frozen=True, tag=True):
    place: Place


class Raised(Data, frozen=True, tag=True):
    """The statement that was last started has failed."""

    failure: Failure


class Observed(Data, frozen=True, tag=True):
    attempts: tuple[Attempt, ...]  # one for each round that ran


class Captured(Data, frozen=True, tag=True):
    """What a test or a hand-marked cell gave."""

    printed: str = ""
    errors: str = ""  # what it wrote to stderr
    value: str = ""  # its last expression, as a notebook shows it
    figures: tuple[bytes, ...] = ()  # PNG files
    failure: Failure | None = None


class GpuRuined(Data, frozen=True, tag=True):
    """What was last started has made CUDA unusable in this process."""


class GpuFull(Data, frozen=True, tag=True):
    """An allocation failed while other processes held some of this one's share."""


class Finished(Data, frozen=True, tag=True):
    pass


Message: TypeAlias = Ready | Started | Raised | Observed | Captured | GpuRuined | GpuFull | Finished


def send(file: IO[bytes], message: Data) -> None:
    content = msgspec.msgpack.encode(message)
    file.write(struct.pack("<I", len(content)) + content)
    file.flush()


def receive(file: IO[bytes], kind: Any) -> Any:
    """The next message, or None once the other side is gone or sends invalid data."""
    try:
        (length,) = struct.unpack("<I", file.read(4))
        if length <= LONGEST_MESSAGE:
            return msgspec.msgpack.decode(file.read(length), type=kind)
    except (OSError, ValueError, struct.error, msgspec.DecodeError, RecursionError):
        pass
    return None
