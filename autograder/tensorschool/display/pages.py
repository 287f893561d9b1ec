"""Whole HTML pages, self-contained so that they open offline."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tensorschool.display.picture import prose
from tensorschool.display.verdicts import LOOKS

_templates = Environment(
    loader=PackageLoader("tensorschool.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"prose": prose, "number": lambda value: f"{round(value, 2):g}"}
_templates.globals["looks"] = LOOKS


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
