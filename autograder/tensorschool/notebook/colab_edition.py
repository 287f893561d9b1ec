"""The two ways in which a lesson for Colab differs: a set-up cell, and no links to files.

Both are undone when a notebook is read for checking, so it is graded like any other.
"""

import re
from urllib.parse import unquote

from tensorschool.checking.records import digest

_FIRST_LINE = "# @title Set up: run this cell first\n"
_LAST_LINE = "\n# End of the set-up. Checksum: "
# Code comes first, so that nothing inside it is taken for a link.
_CODE_OR_LINK = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)"
    r"|(?<!!)\[(?P<label>(?:[^][\n]|\[[^][\n]*\])+)\]"
    r"\((?![a-z]+:|#|//)(?P<file>[^)#\n]+)[^)\n]*\)",
    re.DOTALL,
)


def set_up_cell(code: str) -> str:
    return f"{_FIRST_LINE}{code}{_LAST_LINE}{_checksum(code)}"


def without_set_up(source: str) -> str:
    """The text of a cell, without any set-up code that it holds.

    What is taken out is never run, so a forged checksum can hide nothing. A set-up that somebody
    edited no longer fits its checksum, and stays as their own code.
    """
    before, _, rest = source.partition(_FIRST_LINE)
    code, _, rest = rest.partition(_LAST_LINE)
    checksum, _, after = rest.partition("\n")
    return before + after if checksum and checksum.strip() == _checksum(code) else source


def _checksum(code: str) -> str:
    return digest("".join(code.split()))  # an editor may trim spaces


def without_file_links(markdown: str) -> str:
    """Names each linked file in place of the link, which in Colab would lead nowhere."""

    def named(match: re.Match[str]) -> str:
        if match["ticks"]:
            return match[0]
        return f"{match['label']} (`{unquote(match['file']).removeprefix('../')}`)"

    return _CODE_OR_LINK.sub(named, markdown)
