"""Verdicts, hints and progress, as the learner sees them."""

from textwrap import indent

from markupsafe import Markup
from msgspec.structs import astuple

from tensorschool.checking.model import Evidence, PartResult, Status, Verdict
from tensorschool.checking.values import Array
from tensorschool.display.drawing import draw, number
from tensorschool.display.picture import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Picture,
    box,
    code,
    element,
    prose,
    side_by_side,
)

LOOKS: dict[Status, tuple[str, str, str]] = {
    "passed": ("✓", "passed", GREEN),
    "failed": ("✗", "failed", ORANGE),
    "unattempted": ("○", "not attempted", GREY),
}


def _line(text: str, style: str = "") -> Picture:
    return Picture(text, element("div", style, prose(text)))


def _boxed(colour: str, heading: str, parts: list[Picture]) -> Picture:
    text = "\n".join([heading, *(indent(part.text, "  ") for part in parts)])
    title = element("div", "font-weight:700", heading)
    return Picture(text, box(colour, title, *(part.html for part in parts)))


def _caption(text: str) -> Picture:
    return _line(text, "opacity:.75;font-size:12px;margin-top:8px")


def _digits(evidence: Evidence) -> int:
    """More than usual where two numbers that are marked as different would look the same."""
    want, got, wrong = evidence.expected, evidence.actual, evidence.wrong
    if not (wrong and isinstance(want, Array) and isinstance(got, Array)):
        return 4
    firsts = (array.numbers[wrong.numbers][:200].tolist() for array in (want, got))
    return 8 if any(number(a) == number(b) for a, b in zip(*firsts, strict=True)) else 4


def _evidence(evidence: Evidence) -> list[Picture]:
    parts = []
    if evidence.arguments:
        inputs = []
        for name, value in evidence.arguments.items():
            layout = (
                f" (strides {value.strides})" if isinstance(value, Array) and value.strides else ""
            )
            inputs.append(draw(name + layout, value))
        parts += [_caption("It goes wrong on this input:"), side_by_side(inputs)]
    if evidence.expected is not None:
        marks = evidence.wrong.numbers if evidence.wrong else None
        marked = ", with the differences marked" if marks is not None and marks.any() else ""
        sides, digits = {"expected": evidence.expected, "yours": evidence.actual}, _digits(evidence)
        pair = [draw(title, value, marks, digits=digits) for title, value in sides.items()]
        parts += [_caption(f"Comparing {evidence.subject}{marked}:"), side_by_side(pair)]
    elif evidence.actual is not None:
        parts.append(side_by_side([draw(evidence.subject.replace("`", ""), evidence.actual)]))
    if evidence.printed:
        parts += [_caption("Your code printed:"), Picture(evidence.printed, code(evidence.printed))]
    return parts


def _chips(marked: list[tuple[Status, str]]) -> Picture:
    """Short labels in a row, each with the symbol and colour of its status."""
    texts, chips = [], []
    for status, label in marked:
        symbol, _, colour = LOOKS[status]
        style = f"background:rgba({colour},.2);border-radius:10px;padding:1px 9px"
        texts.append(f"{symbol} {label}")
        chips.append(element("span", style, texts[-1]))
    style = "display:flex;flex-wrap:wrap;gap:5px;margin:6px 0"
    return Picture("\n".join(texts), element("div", style, Markup("").join(chips)))


def _credit(parts: tuple[PartResult, ...]) -> list[Picture]:
    earned = sum(part.points for part in parts if part.earned)
    total = sum(part.points for part in parts)
    marked: list[tuple[Status, str]] = [
        ("passed" if earned else "failed", f"{name}: {points * earned:g} of {points:g}")
        for name, points, earned in map(astuple, parts)
    ]
    return [_caption(f"Points: {earned:g} of {total:g}"), _chips(marked)]


def picture(verdict: Verdict, offer_hint: bool = False) -> Picture:
    symbol, word, colour = LOOKS[verdict.status]
    parts = [_line(verdict.message), *(_line(text, "opacity:.85") for text in verdict.details)]
    if verdict.line and verdict.line.text:
        file = f"{verdict.line.file}, " if verdict.line.file else ""
        line = f"{file}line {verdict.line.number}:  {verdict.line.text}"
        parts.append(Picture(line, code(line)))
    if verdict.parts:
        parts += _credit(verdict.parts)
    if verdict.evidence:
        parts += _evidence(verdict.evidence)
    if offer_hint and verdict.status == "failed":
        parts.append(_caption(f'Stuck? Run `hint("{verdict.exercise}")` in a new cell.'))
    return _boxed(colour, f"{symbol} {verdict.exercise}: {word}", parts)


def notice(heading: str, text: str) -> Picture:
    return _boxed(ORANGE, heading, [_line(text)])


def hints(name: str, given: tuple[str, ...], total: int) -> Picture:
    parts = [_line(f"{place}. {text}") for place, text in enumerate(given, 1)]
    more = "Run this again for another." if len(given) < total else "There are no more hints."
    return _boxed(BLUE, f"Hints for {name}", [*parts, _caption(more)])


def progress(title: str, statuses: dict[str, Status], next_lesson: str) -> Picture:
    left = [name for name, status in statuses.items() if status != "passed"]
    if left:
        following = f"Next: `{left[0]}`."
    else:
        following = (
            f"All done here. Next: {next_lesson or 'the lesson named at the end of this page'}."
        )
    return _boxed(
        BLUE if left else GREEN,
        f"{title}: {len(statuses) - len(left)} of {len(statuses)} passed",
        [_chips([(status, name) for name, status in statuses.items()]), _line(following)],
    )
