"""Decides which of a notebook's cells must run. Every command that runs notebooks asks here.

Skipping a lesson's own cells saves most of the time of grading. It is safe for an answer that is
*self-contained*: made only of the student's own definitions, which use no file or other state.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal

from tensorschool.checking.model import Case, Task
from tensorschool.checking.records import digest
from tensorschool.checking.values import Data
from tensorschool.notebook.code import Code, analyse, packages_of
from tensorschool.notebook.labels import CHECK_PREFIX
from tensorschool.notebook.reading import Cell

# Packages whose behaviour does not depend on files, paths or the environment.
_STATELESS_PACKAGES = {"einops", "matplotlib", "numpy", "sklearn", "tensorschool", "torch", "tqdm"}
_STATELESS_PACKAGES |= sys.stdlib_module_names - {
    *("builtins", "glob", "importlib", "os", "pathlib", "shutil", "subprocess", "sys", "tempfile")
}
_READERS = {"fromfile", "genfromtxt", "imread", "load", "loadtxt"}
_PATH = re.compile(r"[\w./-]+\.\w{1,4}|[\w.-]*/[\w./-]*")

Effort = Literal[
    "lean",  # only what the targets need
    "quick",  # the student's own cells too
    "thorough",  # and every cell above a target that is not self-contained
]


class Run(Data, frozen=True, tag=True):
    """Runs a cell."""

    source: str
    given: bool = False  # it is one of the lesson's own cells
    answers: tuple[str, ...] = ()  # the exercises that it defines


class Observe(Data, frozen=True, tag=True):
    """Runs an answer on each round of cases. The cases hold inputs only."""

    task: Task
    rounds: tuple[tuple[Case, ...], ...]

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def source(self) -> str:
        """Code that depends on the same names."""
        return "" if self.task.module else self.task.name


class Capture(Data, frozen=True, tag=True):
    """Runs a test or a hand-marked cell, and keeps its output."""

    name: str
    cells: tuple[str, ...]  # a student may have spread an answer over several
    is_test: bool = False

    @property
    def source(self) -> str:
        return "\n\n".join(self.cells)


Step = Run | Observe | Capture
Target = Observe | Capture


def steps_of(
    cells: Iterable[Cell],
    observations: Mapping[str, Observe],
    given: Collection[str],
    captures: Mapping[str, Capture] | None = None,
) -> list[Step]:
    """A step for each code cell, in order. `given` has the digests of the lesson's own cells.

    An exercise is observed after its labelled check cell, or else its last check, or else at the
    end. A cell whose id is in `captures` is replaced by that step.
    """
    code, captures = [cell for cell in cells if cell.kind == "code"], captures or {}
    places = {name: index for index, cell in enumerate(code) for name in cell.checks}
    places |= {
        name: index
        for index, cell in enumerate(code)
        for name in cell.checks
        if cell.grade_id == CHECK_PREFIX + name
    }
    last = {cell.id: index for index, cell in enumerate(code)}
    steps: list[Step] = []
    for index, cell in enumerate(code):
        if cell.id in captures:
            steps += [captures[cell.id]] if last[cell.id] == index else []
        elif len(cell.checks) < len(cell.code.tree.body) or not cell.code.valid:
            answers = tuple(sorted(cell.code.defines & observations.keys()))
            steps.append(Run(cell.source, digest(cell.source) in given, answers))
        steps += [
            observations[n]
            for n in dict.fromkeys(cell.checks)
            if n in observations and places[n] == index
        ]
    return steps + [step for name, step in observations.items() if name not in places]


class Dependencies:
    """Which cells depend on which. A cell that mentions a variable might change it."""

    def __init__(self, sources: Sequence[str], given: Collection[int] = ()) -> None:
        self._codes = codes = [analyse(source) for source in sources]
        self._given = frozenset(given)
        self._functions = frozenset().union(*(code.functions for code in codes))
        self._assigned = [_variables(code) for code in codes]
        self._variables = frozenset().union(*self._assigned)

    def closure(self, wanted: Iterable[int]) -> set[int]:
        """The wanted cells, and those that define or mention the variables that they read."""
        chosen, fresh = set[int](), set(wanted)
        while fresh:
            chosen |= fresh
            used = self._read_by(fresh) & self._variables
            fresh = {
                index
                for index, code in enumerate(self._codes)
                if index not in chosen
                and (used & self._assigned[index] or (used & code.reads) - self._functions)
            }
        return chosen

    def is_self_contained(self, cell: int, declarations: Collection[int] = ()) -> bool:
        """Whether the cell does the same whichever given cells outside its closure are skipped.

        A call may depend on a random seed, and `cuda` on `pick_device`, except in `declarations`.
        """
        closure = self.closure([cell])
        names = self._read_by(closure)
        codes = {index: self._codes[index] for index in closure}
        imports = (
            node
            for code in self._codes
            for name, node in code.imports.items()
            if _root(name) in names
        )
        packages = {package for node in imports for package in packages_of(node)}
        plain = [code for index, code in codes.items() if index not in declarations]
        return not (
            any(code.is_opaque for index, code in enumerate(self._codes) if index < cell)
            or any(code.makes_calls or "cuda" in _words(code) for code in plain)
            or any(map(_uses_files, codes.values()))
            or packages - _STATELESS_PACKAGES
            or closure & self._given
        )

    def trimmed(self, chosen: Collection[int]) -> list[str]:
        """The source of each chosen cell, and of any other only the imports that those use."""
        names = self._read_by(chosen)
        sources = [""] * len(self._codes)
        for index, code in enumerate(self._codes):
            if index in chosen:
                sources[index] = code.source
            elif code.imports:
                used = (n for n in code.imports if _root(n) in names or n.startswith("*"))
                sources[index] = "\n".join(ast.unparse(code.imports[name]) for name in used)
        return sources

    def _read_by(self, cells: Iterable[int]) -> frozenset[str]:
        return frozenset().union(*(self._codes[index].reads for index in cells))


def needed_for(name: str, sources: list[str]) -> str:
    """The sources that define a name, and those that they depend on, as one text."""
    dependencies = Dependencies(sources)
    defining = [index for index, source in enumerate(sources) if name in analyse(source).defines]
    return "\n".join(filter(None, dependencies.trimmed(dependencies.closure(defining))))


def _root(name: str) -> str:
    return name.partition(".")[0]


def _variables(code: Code) -> frozenset[str]:
    return code.defines.difference(map(_root, code.imports)) | code.changes


def _words(code: Code) -> set[object]:
    """The names, attributes and constants in the code, inside its functions too."""
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.Constant: "value"}
    return {getattr(node, fields[type(node)]) for node in code.nodes if type(node) in fields}


def _uses_files(code: Code) -> bool:
    """Whether the code may use a file that it names itself, or a package that has state."""
    words = _words(code)
    names_file = any(isinstance(word, str) and _PATH.fullmatch(word) for word in words)
    opens = "open" in words or (names_file and not words.isdisjoint(_READERS))
    return bool(opens or code.is_opaque or code.packages - _STATELESS_PACKAGES)


class Planner:
    """Plans runs of one list of steps."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self._places = {s.name: i for i, s in enumerate(steps) if not isinstance(s, Run)}
        self.targets = list(self._places)
        self.signature = cache(self._signature)

    @cached_property
    def _dependencies(self) -> Dependencies:
        given = [i for i, step in enumerate(self.steps) if isinstance(step, Run) and step.given]
        return Dependencies([step.source for step in self.steps], given)

    def influences(self, target: str, effort: Effort = "thorough") -> set[int]:
        """The steps that can affect what a target does."""
        place = self._places[target]
        step, above = self.steps[place], range(0)
        if isinstance(step, Capture):
            above = range(0 if effort == "lean" else place)
        elif (
            isinstance(step, Observe)
            and effort == "thorough"
            and (step.task.module or not self._dependencies.is_self_contained(place))
        ):
            above = range(place)
        wanted = [index for index in above if not isinstance(self.steps[index], Observe)]
        return self._dependencies.closure([place, *wanted])

    def packages_for(self, target: str) -> set[str]:
        """The packages that a target's code imports."""
        return {
            package
            for source in self.signature(target, "quick")
            for package in analyse(source).packages
        }

    def _signature(self, target: str, effort: Effort) -> tuple[str, ...]:
        """Equal for two plans in which the target must behave the same."""
        return tuple(filter(None, self._dependencies.trimmed(self.influences(target, effort))))

    def plan(self, targets: Collection[str], effort: Effort) -> tuple[Step, ...]:
        """A step for each step. One that is not needed becomes a `Run` of little or nothing."""
        own = [
            index
            for index, step in enumerate(self.steps)
            if isinstance(step, Run) and not (step.given or step.answers)
            if effort != "lean" or analyse(step.source).is_opaque
        ]
        chosen = self._dependencies.closure([*own, *(self._places[name] for name in targets)])
        for name in targets:
            if effort == "thorough" or isinstance(self.steps[self._places[name]], Capture):
                chosen |= self.influences(name, effort)
        plan: list[Step] = []
        for step, source in zip(self.steps, self._dependencies.trimmed(chosen), strict=True):
            if isinstance(step, Run):
                plan.append(Run(source, step.given, step.answers))
            else:
                plan.append(
                    step if step.name in targets else Run(source * isinstance(step, Capture))
                )
        return tuple(plan)
