"""Turns what came back from the sandbox into a verdict and a share of the points."""

import struct
from contextlib import suppress

from msgspec.structs import replace

from tensorschool.checking.judging import exceptions
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Check, Round, Verdict
from tensorschool.gradebook.results import Output
from tensorschool.grading.examining import Finding
from tensorschool.sandbox.protocol import (
    LARGEST_FIGURE,
    LONGEST_OUTPUT,
    MOST_FIGURES,
    Captured,
    Observed,
)

VISIBLE_ONLY = "Right on the visible cases, but not on fresh ones of the same kinds."
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_MOST_PIXELS = 4000  # along each side


def share_of(verdict: Verdict) -> float:
    if verdict.status == "passed" or not verdict.parts:
        return float(verdict.status == "passed")
    return sum(part.points for part in verdict.parts if part.earned) / sum(
        p.points for p in verdict.parts
    )


def assess_exercise(check: Check, hidden: Round | None, observed: Observed) -> Finding:
    """Points are earned only by what is right on the visible and on the fresh cases."""
    visible, *fresh = observed.attempts
    verdict = judge(check, visible)
    if hidden and share_of(verdict):
        second = judge(check, fresh[0] if fresh else replace(visible, observations=()), hidden)
        pairs = zip(verdict.parts, second.parts, strict=True)
        parts = tuple(replace(one, earned=one.earned and other.earned) for one, other in pairs)
        # Nothing more is told, since the evidence would reveal the fresh cases.
        if verdict.status == "passed" and second.status != "passed":
            verdict = Verdict(verdict.exercise, "failed", VISIBLE_ONLY, VISIBLE_ONLY, parts=parts)
        elif parts != verdict.parts:
            detail = "A part that is right on the visible cases is wrong on fresh ones."
            verdict = replace(verdict, parts=parts, details=(*verdict.details, detail))
    return Finding(verdict, share_of(verdict), observed)


def assess_test(name: str, points: float, captured: Captured) -> Finding:
    """Scores a test as nbgrader does. A number as its last value gives partial credit."""

    def failed(message: str, cause: str, share: float = 0.0, obstacle: str = "") -> Finding:
        line = captured.failure.line if captured.failure else None
        return Finding(
            Verdict(name, "failed", message, cause, line=line), share, captured, obstacle
        )

    if failure := captured.failure:
        if failure.kind == "NotImplementedError" and not failure.message:
            return Finding(
                Verdict(name, "unattempted", "The answer is still blank."), 0.0, captured
            )
        if failure.kind == "AssertionError":
            return failed(
                f"An assertion fails. {failure.message[:300]}".strip(), "An assertion fails."
            )
        return failed(exceptions.report(failure), f"Raises {failure.kind}.")
    if captured.errors:
        said = f"The test fails because this was written to stderr: {captured.errors[:300]}".strip()
        return failed(said, "Writes to stderr.", obstacle=said)
    with suppress(ValueError):
        if (earned := float(captured.value)) > points:
            said = f"The test gave {earned:g} points, but is worth only {points:g}."
            return failed(said, "Gives too many points.", obstacle=said)
        if 0 <= earned < points:
            return failed(
                f"The test gave {earned:g} of {points:g} points.", "Partly right.", earned / points
            )
    return Finding(Verdict(name, "passed", "The test passes."), 1.0, captured)


def output_of(captured: Captured) -> Output:
    """The output of a hand-marked cell, within limits that its own process could not lift."""
    figures = [figure for figure in captured.figures if _is_small_png(figure)][:MOST_FIGURES]
    texts = [text[:LONGEST_OUTPUT] for text in (captured.printed, captured.value, captured.errors)]
    if len(figures) < len(captured.figures):
        limits = f"{MOST_FIGURES} figures of {LARGEST_FIGURE // 2**20} MB each"
        texts.append(f"Some figures are left out. A cell may show {limits}.")
    error = exceptions.report(captured.failure) if captured.failure else ""
    return Output("\n".join(text.rstrip("\n") for text in texts if text), tuple(figures), error)


def _is_small_png(content: bytes) -> bool:
    if not (content.startswith(_PNG) and len(_PNG) + 8 <= len(content) <= LARGEST_FIGURE):
        return False
    return bool(max(struct.unpack_from(">II", content, len(_PNG))) <= _MOST_PIXELS)
