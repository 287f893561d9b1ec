"""The `tensorschool` command. Each command imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tensorschool.errors import Refusal

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _group() -> None:
    """Learn PyTorch in checked notebooks, or teach it through nbgrader."""


@app.command()
def audit(
    path: Annotated[Path, typer.Argument(help="A solution notebook or folder.")] = Path(
        "solutions"
    ),
    seeds: Annotated[int | None, typer.Option(min=1, help="Fresh rounds per exercise.")] = None,
) -> None:
    """Prove the checks of solution notebooks."""
    from tensorschool import notebooks
    from tensorschool.authoring.audit import audit_lesson

    sound = True
    for lesson in notebooks.find(path):
        problems = audit_lesson(lesson, seeds)
        proved = sum(not found for found in problems.values())
        print(f"{lesson}: {proved} of {len(problems)} exercises proved")
        for name, found in problems.items():
            for problem in found:
                sound = False
                print(f"  {name}: {problem}")
    raise typer.Exit(0 if sound else 1)


def main() -> None:
    try:
        app()
    except (Refusal, OSError) as refusal:
        sys.exit(f"tensorschool: {refusal}")
