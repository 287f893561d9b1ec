"""Turns what came back from the sandbox into a verdict and a share of the points."""

import struct
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from tensorschool.checking.judging import exceptions
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Check, Round, Verdict
from tensorschool.gradebook.results import Output
from tensorschool.notebook.notes import Note
from tensorschool.sandbox.protocol import (
    LARGEST_FIGURE,
    LONGEST_OUTPUT,
    MOST_FIGURES,
    Captured,
    Observed,
)

_VISIBLE_ONLY = "Right on the visible cases, but not on fresh ones of the same kinds."
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_MOST_PIXELS = 4000  # along each side


@dataclass
class Finding:
    verdict: Verdict
    share: float  # of its points
    obstacle: str = ""  # what failed here that may have worked in the student's kernel
    note: Note | None = None  # for the instructor
    output: Output | None = None  # of a hand-marked cell


def _share(verdict: Verdict) -> float:
    if verdict.status == "passed" or not verdict.parts:
        return float(verdict.status == "passed")
    earned = sum(part.points for part in verdict.parts if part.earned)
    return earned / sum(part.points for part in verdict.parts)


def assess_exercise(check: Check, hidden: Round | None, observed: Observed) -> Finding:
    """Points are earned only by what is right on the visible and on the fresh cases."""
    visible, *fresh = observed.attempts
    name, verdict, note = check.task.name, judge(check, visible), None
    if hidden and _share(verdict):
        second = judge(check, fresh[0] if fresh else replace(visible, observations=()), hidden)
        pairs = zip(verdict.parts, second.parts, strict=True)
        parts = tuple(replace(one, earned=one.earned and other.earned) for one, other in pairs)
        # Nothing more is told, since the evidence would reveal the fresh cases.
        if verdict.status == "passed" and second.status != "passed":
            verdict = Verdict(name, "failed", _VISIBLE_ONLY, _VISIBLE_ONLY, parts=parts)
            note = Note("visible only", f"`{name}`: {_VISIBLE_ONLY}")
        elif parts != verdict.parts:
            detail = "A part that is right on the visible cases is wrong on fresh ones."
            verdict = replace(verdict, parts=parts, details=(*verdict.details, detail))
    if verdict.status == "passed" and any(seen.failure for seen in visible.observations):
        note = Note("unclear", f"`{name}`: {verdict.details[-1]}")  # the device lacks an operation
    return Finding(verdict, _share(verdict), note=note)


def assess_test(name: str, points: float, captured: Captured) -> Finding:
    """Scores a test as nbgrader does. A number as its last value gives partial credit."""
    failure = captured.failure

    def failed(message: str, cause: str) -> Verdict:
        return Verdict(
            name, "failed", message.strip(), cause, line=failure.line if failure else None
        )

    if failure and failure.kind == "NotImplementedError" and not failure.message:
        return Finding(Verdict(name, "unattempted", "The answer is still blank."), 0.0)
    if failure and failure.kind == "AssertionError":
        cause = "An assertion fails."
        return Finding(failed(f"{cause} {failure.message[:300]}", cause), 0.0)
    if failure:
        return Finding(failed(exceptions.report(failure), f"Raises {failure.kind}."), 0.0)
    if captured.errors:
        said = f"The test fails because this was written to stderr: {captured.errors[:300]}".strip()
        return Finding(failed(said, "Writes to stderr."), 0.0, obstacle=said)
    with suppress(ValueError):
        earned = float(captured.value)
        said = f"The test gives {earned:g} points out of {points:g}."
        if earned > points:
            return Finding(failed(said, "Gives too many points."), 0.0, obstacle=said)
        if 0 <= earned < points:
            return Finding(failed(said, "Partly right."), earned / points)
    return Finding(Verdict(name, "passed", "The test passes."), 1.0)


def assess_manual(name: str, captured: Captured) -> Finding:
    """Keeps a hand-marked cell's output, within limits that its own process could not lift."""
    figures = [figure for figure in captured.figures if _is_small_png(figure)][:MOST_FIGURES]
    texts = [text[:LONGEST_OUTPUT] for text in (captured.printed, captured.value, captured.errors)]
    if len(figures) < len(captured.figures):
        limits = f"{MOST_FIGURES} figures of {LARGEST_FIGURE // 2**20} MB each"
        texts.append(f"Some figures are left out. A cell may show {limits}.")
    error = exceptions.report(captured.failure) if captured.failure else ""
    output = Output("\n".join(text.rstrip("\n") for text in texts if text), tuple(figures), error)
    return Finding(Verdict(name, "failed" if error else "passed", error), not error, output=output)


def _is_small_png(content: bytes) -> bool:
    if not (content.startswith(_PNG) and len(_PNG) + 8 <= len(content) <= LARGEST_FIGURE):
        return False
    return bool(max(struct.unpack_from(">II", content, len(_PNG))) <= _MOST_PIXELS)
