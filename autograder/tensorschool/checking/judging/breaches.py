"""Puts a broken rule into words."""

from collections.abc import Iterable

from tensorschool.checking.model import Breach, Task

# The Python spelling of operations that an answer seldom calls by name.
SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floor_divide": "//",
    "remainder": "%",
    "pow": "**",
    "matmul": "@",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "bitwise_not": "~",
}
_SPELLINGS = SYMBOLS | {"getitem": "x[...]", "setitem": "x[...] = ...", "neg": "-x"}
_ALSO_MEANS = {
    "item": "Python's `int` and `float` of a tensor count as `item`.",
    "tensor": "Any way of making a tensor from a list or a NumPy array counts as `tensor`.",
}
_MOST_NAMED = 4


def cause(breach: Breach) -> str:
    """The same words for everyone who broke this rule."""
    if breach.keyword == "no_loops":
        return "Loops in Python."
    return "Has too many lines." if breach.keyword == "max_lines" else f"Uses `{breach.rule}`."


def explained(task: Task, breaches: tuple[Breach, ...]) -> list[str]:
    """A sentence for each of the first breaches, and then what helps to understand them."""
    named = breaches[:_MOST_NAMED]
    sentences = [_sentence(task, breach) for breach in named]
    sentences += [_ALSO_MEANS[breach.rule] for breach in named if breach.rule in _ALSO_MEANS]
    sentences += [
        f"Your `{breach.changed_helper}` differs from the lesson's, so the rules apply inside it."
        for breach in named
        if breach.changed_helper
    ]
    if any(breach.keyword == "allow" for breach in breaches):
        allowed = _listed(task.rules.allow or ()) or "shapes, dtypes and devices"
        sentences.append(f"From torch you may use only: {allowed}.")
        if helpers := _listed([*task.given, *task.uses]):
            sentences.append(f"From the lesson you may use: {helpers}.")
    return list(dict.fromkeys(sentences))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _sentence(task: Task, breach: Breach) -> str:
    where = f" on line {breach.line.number}" if breach.line else ""
    if breach.line and breach.line.file:
        where += f" of `{breach.line.file}`"
    if breach.keyword == "no_loops":
        return (
            f"Your code loops in Python{where}, more times on larger inputs. "
            "This exercise asks for no loops."
        )
    if breach.keyword == "max_lines":
        return (
            f"Your code has {breach.count} lines, but this exercise allows {task.rules.max_lines}. "
            "Each statement counts as one line, also in your own helper functions."
        )
    spelled = f" (`{_SPELLINGS[breach.rule]}`)" if breach.rule in _SPELLINGS else ""
    if breach.rule in (*task.given, *task.uses):
        spelled = " from torch"
    return f"Your code uses `{breach.rule}`{spelled}{where}, which this exercise does not allow."
