"""Finds the packages that an answer in a running notebook makes use of."""

import dis
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, ModuleType

from tensorschool.checking.model import Task
from tensorschool.checking.observing.learner_code import functions_of, is_library


def packages_used(task: Task, namespace: Mapping[str, object], folder: Path) -> set[str]:
    """The top-level packages that the answer's code, or its helpers', imports or refers to."""
    found: set[str] = set()
    seen: set[int] = set()

    def visit(value: object) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        own = [f for f in functions_of(value) if not is_library(f.__code__.co_filename)]
        for function in own:
            visit_code(function.__code__, function.__globals__)
        if not own:
            home = (
                value.__name__
                if isinstance(value, ModuleType)
                else getattr(value, "__module__", "")
            )
            found.add(home.partition(".")[0] if isinstance(home, str) else "")

    def visit_code(code: CodeType, namespace: Mapping[str, object]) -> None:
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                found.add(step.argval.partition(".")[0])
            elif step.opname == "LOAD_GLOBAL" and step.argval in namespace:
                visit(namespace[step.argval])
            elif isinstance(step.argval, CodeType):
                visit_code(step.argval, namespace)

    if task.module:
        file = folder / f"{task.module}.py"
        visit_code(compile(file.read_bytes(), file.name, "exec"), {})
    elif task.prediction:  # nothing shows how a value was made, so every import counts
        for module in (
            value for value in list(namespace.values()) if isinstance(value, ModuleType)
        ):
            visit(module)
    else:
        visit(namespace[task.name])
    return found
