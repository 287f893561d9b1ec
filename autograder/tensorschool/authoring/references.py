"""Runs a solution notebook far enough to have its exercises, and makes its record."""

import __future__

import ast
import asyncio
import inspect
import linecache
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from tensorschool.authoring.exercises import DECLARED, Exercise
from tensorschool.authoring.release_rules import withheld_advice
from tensorschool.checking.observing import modules, state
from tensorschool.checking.records import Record, digest
from tensorschool.errors import Refusal
from tensorschool.files import write_files
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.code import Definition, analyse, called_name
from tensorschool.notebook.labels import CHECK_PREFIX, located
from tensorschool.notebook.lesson import Lesson, used_by
from tensorschool.notebook.planner import Dependencies

# A kernel carries `from __future__` from cell to cell, and allows `await` outside a function.
_FLAGS = __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


@contextmanager
def workspace(files: Mapping[str, bytes]) -> Iterator[dict[str, Any]]:
    """A notebook's empty namespace, in a temporary working directory that holds the files."""
    os.environ.setdefault("MPLBACKEND", "agg")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory())).resolve()
        write_files(folder, files)
        for context in (chdir(folder), modules.fresh_imports(folder), state.undisturbed()):
            stack.enter_context(context)
        stack.enter_context(redirect_stdout(StringIO()))

        @cache
        def get_ipython() -> object:
            from tensorschool.sandbox.shell import Shell  # slow, and needed only for magics

            shell = Shell(user_ns=namespace)
            stack.callback(shell.restore_sys_module_state)
            return shell

        namespace = {"__name__": "__main__", "get_ipython": get_ipython, "display": print}
        yield namespace


def run_cell(source: str, filename: str, namespace: dict[str, Any]) -> None:
    """Runs a cell statement by statement, as a kernel does, leaving out its calls of `check`."""
    code = analyse(source)
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    for statement in (code.tree if code.valid else ast.parse(source, filename)).body:
        if not (isinstance(statement, ast.Expr) and _is_for_the_learner(statement.value)):
            compiled = compile(ast.Module([statement], []), filename, "exec", _FLAGS)
            if inspect.iscoroutine(result := eval(compiled, namespace)):
                asyncio.run(result)


def _is_for_the_learner(call: ast.expr) -> bool:
    return called_name(call) in ("check", "hint", "progress")


@contextmanager
def blamed_on(chapter: Chapter, lesson: Lesson, cell_id: str) -> Iterator[None]:
    """Turns any error into a refusal that names the lesson and the cell."""
    index = [cell.id for cell in lesson.cells].index(cell_id)
    with located(str(chapter.folder / lesson.file), index):
        try:
            yield
        except Refusal as refusal:
            raise Refusal(f"{refusal}{withheld_advice(chapter, str(refusal))}") from refusal
        except Exception as error:
            said = f"it raised {type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
            raise Refusal(f"{said}.{withheld_advice(chapter, said)}") from error


@contextmanager
def loaded(chapter: Chapter, lesson: Lesson) -> Iterator[dict[str, Exercise]]:
    """The lesson's exercises. Inside the block, their code finds the chapter's files."""
    with workspace(chapter.reference_files) as namespace:
        _run_solution(chapter, lesson, namespace)
        exercises: dict[str, Exercise] = namespace.get(DECLARED, {})
        for cell in lesson.code_cells:
            with blamed_on(chapter, lesson, cell.id):
                for name in analyse(cell.source).checks:
                    if name not in exercises:
                        raise Refusal(f"`{name}` is checked but not declared. Is this a solution?")
                if cell.role == "check":
                    _complete(exercises[cell.name], chapter, lesson)
        if unchecked := sorted(exercises.keys() - lesson.exercises.keys()):
            raise Refusal(
                f"{chapter.folder / lesson.file}: `{unchecked[0]}` has no cell of its own. Declare "
                f'it in a hidden region of a cell that ends with `check("{unchecked[0]}")`.'
            )
        yield {name: exercises[name] for name in lesson.exercises}


def _run_solution(chapter: Chapter, lesson: Lesson, namespace: dict[str, Any]) -> None:
    """Runs the cells that the exercises need, and every cell that could affect those."""
    cells = lesson.code_cells
    checks = [index for index, cell in enumerate(cells) if cell.role == "check"]
    given = [index for index, cell in enumerate(cells) if cell.role not in ("check", "answer")]
    dependencies = Dependencies([cell.source for cell in cells], given)
    answers = [index for index, cell in enumerate(cells) if cell.id in lesson.exercises]
    helpers = [index for index in given if _only_defines(cells[index].source)]
    needed = dependencies.closure([*checks, *answers])
    dependent = [i for i in [*checks, *answers] if not dependencies.is_self_contained(i, checks)]
    above = dependencies.closure(range(max(dependent, default=0)))
    sources = dependencies.trimmed({*needed, *helpers, *above})
    for index, (cell, source) in enumerate(zip(cells, sources, strict=True)):
        # A cell that is run only for its possible effects may fail, as a demonstration often does.
        with blamed_on(chapter, lesson, cell.id), suppress(*[Exception] * (index not in needed)):
            run_cell(source, f"<{lesson.name}, cell {cell.id}>", namespace)


def _only_defines(source: str) -> bool:
    """Whether a cell is quick to run and may hold helpers, which `given=` names only as text."""
    return bool(analyse(source).functions) and not analyse(source).makes_calls


def _helpers(chapter: Chapter, lesson: Lesson) -> set[str]:
    """The functions and classes that students receive complete."""
    texts = [(cell.released, cell.solved) for cell in lesson.code_cells]
    texts += [(module.starter, module.solved) for module in chapter.modules.values()]
    texts += [
        (data.decode(errors="replace"),) * 2
        for n, data in chapter.files.items()
        if n.endswith(".py")
    ]
    names = set()
    for released, solved in texts:
        finished = {ast.dump(node) for node in analyse(solved).tree.body}
        nodes = (node for node in analyse(released).tree.body if isinstance(node, Definition))
        names |= {node.name for node in nodes if ast.dump(node) in finished}
    return names


def _complete(exercise: Exercise, chapter: Chapter, lesson: Lesson) -> None:
    """Adds to a declared exercise what only the lesson as a whole can tell."""
    task, declaration = exercise.task, lesson.exercises[exercise.task.name]
    if (task.module, task.parts) != (declaration.module, declaration.parts):
        raise Refusal("write `module=` and `parts=` out in the call of `exercise` itself.")
    starters = {cell.id: cell.released for cell in lesson.cells}
    if not task.module and task.name not in starters:
        raise Refusal(f"`{task.name}` has no answer cell. Put its answer in a solution region.")
    starter = chapter.modules[f"{task.module}.py"].starter if task.module else starters[task.name]
    reached = used_by(task.name, chapter.exercises).union(task.uses)
    uses = tuple(name for name in chapter.exercises if name in reached)
    exercise.task = replace(task, starter=starter, uses=uses)
    if task.rules.on_code:
        exercise.give(_helpers(chapter, lesson))


def make_record(chapter: Chapter, lesson: Lesson, exercises: dict[str, Exercise]) -> Record:
    checks = {}
    for name, exercise in exercises.items():
        with blamed_on(chapter, lesson, CHECK_PREFIX + name):
            checks[name] = exercise.check()
    given = tuple(digest(cell.released) for cell in lesson.code_cells if cell.role == "given")
    imported = {
        package for cell in lesson.code_cells for package in analyse(cell.released).packages
    }
    packages = tuple(sorted({*chapter.settings.packages, *imported}))
    return Record(lesson.name, lesson.title, checks, given, chapter.stamp(lesson), packages)
