"""Whole HTML pages, self-contained so that they open offline."""

from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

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
_templates.filters["base64"] = lambda data: b64encode(data).decode()
_templates.globals["looks"] = LOOKS


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


class _WithMathML(IPythonRenderer):
    """Browsers set MathML by themselves, where TeX would need a script."""

    def inline_math(self, body: str) -> str:
        return _formula(body, "inline")

    def block_math(self, body: str) -> str:
        return _formula(body, "block")


def _formula(tex: str, display: str) -> str:
    try:
        return convert(tex, display=display)
    except Exception:  # it knows less TeX than a notebook does, and has no one kind of error
        return Markup("<code>{}</code>").format(tex)


@cache
def markdown(text: str) -> Markup:
    """Renders Markdown. Use it for the instructor's text only, since HTML in it is kept."""
    return Markup(MarkdownWithMath(renderer=_WithMathML(escape=False)).render(text))


_templates.filters["markdown"] = markdown
