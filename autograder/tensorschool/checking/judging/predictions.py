"""A prediction is kept as a digest, so that a record can test it without spelling it out."""

from hashlib import sha256
from math import prod
from typing import Any

from tensorschool.checking.values import Fields, Items, Value

BLANK = "blank"
_FORMS: dict[Value, str] = {
    "bool": "`True` or `False`",
    "number": "a number",
    "sequence": "a tuple or list, which for one number is written like `(5,)`",
}
_MOST_NUMBERS = 10_000


def is_blank(answer: object) -> bool:
    if isinstance(answer, dict):
        return bool(answer) and all(part is ... for part in answer.values())
    return answer is ...


def seal(name: str, answer: object) -> Fields:
    """Each part as its form and a digest. A dict has a part for each key; others have one."""
    parts = answer if isinstance(answer, dict) else {"": answer}
    return Fields({ascii(str(key))[1:-1]: _seal(f"{name}/{key}", v) for key, v in parts.items()})


def _seal(salt: str, answer: Any) -> Items:
    answer = _listed(answer)
    digest = sha256(ascii((salt, _canonical(answer))).encode()).hexdigest()[:16]
    return Items((_form(answer), digest))


def _listed(answer: Any) -> Any:
    """A tensor, array or range as a list, unless nobody could have meant it as a prediction."""
    if isinstance(answer, range):
        return list(answer[:_MOST_NUMBERS])
    if hasattr(answer, "tolist") and prod(answer.shape) <= _MOST_NUMBERS:
        return answer.tolist()
    return answer


def _form(answer: object) -> str:
    if answer is ...:
        return BLANK
    if isinstance(answer, int | float):
        return "bool" if isinstance(answer, bool) else "number"
    return "sequence" if isinstance(answer, tuple | list) else ""


def _canonical(answer: Any) -> object:
    """Spellings that mean the same are the same: (2, 3), [2.0, 3.0] and torch.Size([2, 3])."""
    answer = _listed(answer)
    if isinstance(answer, tuple | list):
        return [_canonical(item) for item in answer]
    if isinstance(answer, set | frozenset):
        return sorted(str(_canonical(item)) for item in answer)
    if isinstance(answer, int | float):
        return float(answer) + 0.0 if answer % 1 == 0 else float(f"{answer:.5g}")
    text = answer.__name__ if isinstance(answer, type) else str(answer)
    return text.strip().casefold().removeprefix("torch.")


def mismatch(expected: Value, actual: Value) -> str:
    """Which parts differ, in words that do not give them away. Empty if none does."""
    assert isinstance(expected, Fields)
    want = expected.fields
    if not isinstance(actual, Fields) or actual.fields.keys() != want.keys():
        keys = ", ".join(f"`{key}`" for key in want)
        return "Give one value, not a dict." if "" in want else f"Give a dict with the keys {keys}."
    sentences = []
    for key, part in want.items():
        got = actual.fields[key]
        assert isinstance(part, Items)
        if not isinstance(got, Items) or got.items[1:] != part.items[1:]:
            form = got.items[:1] if isinstance(got, Items) else ()
            subject = f"Your prediction for `{key}`" if key else "Your prediction"
            if form == (BLANK,):
                sentences.append(f"{subject} is still `...`.")
            elif part.items[0] and form != part.items[:1]:
                sentences.append(f"{subject} should be {_FORMS[part.items[0]]}.")
            else:
                sentences.append(f"{subject} is not what happens.")
    if sentences and len(sentences) < len(want):
        sentences.append("The rest is right.")
    return " ".join(sentences)
