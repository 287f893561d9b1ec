"""A course's settings, from nbgrader's config files."""

import logging
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from traitlets.config import Config
from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader

from tensorschool.errors import Refusal
from tensorschool.notebook.markers import DEFAULT_REGIONS, Markers, Region
from tensorschool.sandbox.protocol import Limits

CONFIG = "nbgrader_config.py"
HOOKS = "nbgrader_config.json"
# For the config file. nbgrader puts the path into a URL as it is, so a `?` in it would end it.
DATABASE_SETTING = """\
from pathlib import Path
from sqlalchemy import URL

database = Path(__file__).resolve().with_name("gradebook.db")
c.CourseDirectory.db_url = URL.create("sqlite", database=str(database)).render_as_string()
"""

_LOG = logging.getLogger(__name__)  # not nbgrader's, whose every debug line Formgrader displays
# The preprocessor that removes each default region, and its word for that region.
_PREPROCESSORS = {
    "ClearSolutions": "solution",
    "ClearHiddenTests": "test",
    "ClearMarkScheme": "mark_scheme",
}


class Settings(Limits, frozen=True, forbid_unknown_fields=True):
    """`c.Tensorschool` in nbgrader_config.py."""

    workers: int = 0  # one for each core
    late_percent_per_day: Annotated[float, msgspec.Meta(ge=0)] = 0.0


def load_config(root: Path) -> Config:
    """Reads nbgrader's config files. A broken one is an error, where nbgrader would skip it."""
    from jupyter_core.paths import jupyter_config_path  # the audit also runs without Jupyter

    config = Config()
    for folder in reversed([root, *map(Path, jupyter_config_path())]):
        for loader, name in ((PyFileConfigLoader, CONFIG), (JSONFileConfigLoader, HOOKS)):
            try:
                if (folder / name).exists():
                    config.merge(loader(name, path=str(folder), log=_LOG).load_config())
            except Exception as error:
                raise Refusal(
                    f"{folder / name} is broken: {type(error).__name__}: {error}"
                ) from None
    return config


def settings_in(config: Config) -> Settings:
    # From the command line, traitlets gives its own subclass of str.
    given = {k: str(v) if isinstance(v, str) else v for k, v in config.Tensorschool.items()}
    try:
        return msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"c.Tensorschool in {CONFIG}: {error}") from None


def markers_in(config: Config) -> Markers:
    """nbgrader's default delimiters, with any that the config adds, and the config's stubs."""
    options = {name: {**config[name], **config.GenerateAssignment[name]} for name in _PREPROCESSORS}
    regions = [*DEFAULT_REGIONS]
    for (name, word), default in zip(_PREPROCESSORS.items(), DEFAULT_REGIONS, strict=True):
        begin = options[name].get(f"begin_{word}_delimeter", default.begin)
        end = options[name].get(f"end_{word}_delimeter", default.end)
        regions.append(Region(default.kind, str(begin), str(end)))
    stubs, usual = options["ClearSolutions"], Markers()
    code = stubs.get("code_stub", {})
    code = code.get("python", usual.code_stub) if isinstance(code, dict) else code
    return Markers(
        (*dict.fromkeys(regions),), str(code), str(stubs.get("text_stub", usual.text_stub))
    )


def markers_for(path: Path) -> Markers:
    """The markers of the course that a path lies in, or the defaults."""
    roots = (folder for folder in path.resolve().parents if (folder / CONFIG).exists())
    return next((markers_in(load_config(root)) for root in roots), Markers())


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Refusal(f"{name} is not a time zone. Name one like Europe/Berlin.") from None
