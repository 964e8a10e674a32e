"""The core's settings, as ``gradviz_<name>`` in conf.py."""

import shlex
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError
from sphinx.util import logging

from gradviz_core.config.options import OPTIONS
from gradviz_core.config.settings import SETTINGS, Settings, read_settings
from gradviz_core.errors import GradvizError, suggestion
from gradviz_core.hashing import relative

logger = logging.getLogger(__name__)
PREFIX = "gradviz_"
# These are applied while pages are read. The batch looks at the others on every build.
_WHILE_READING = ("defaults", "autodoc", "autodoc_arguments", "autodoc_options")


def register(app: Sphinx) -> None:
    for name in SETTINGS:
        app.add_config_value(PREFIX + name, None, "env" if name in _WHILE_READING else "")
    app.connect("config-inited", _check)


def settings_of(app: Sphinx, builder: str = "html") -> Settings:
    written = {name: app.config[PREFIX + name] for name in SETTINGS}
    folders = (relative(folder, Path.cwd()) for folder in (app.srcdir, app.outdir))
    command = shlex.join(["sphinx-build", "-b", builder, *folders])
    try:
        return read_settings(written, Path(app.srcdir), Path(app.confdir), PREFIX, command)
    except GradvizError as error:
        raise ConfigError(str(error)) from None


def uses_gallery(config: Config) -> bool:
    return "sphinx_gallery_conf" in config


def _check(app: Sphinx, config: Config) -> None:
    settings = settings_of(app)
    if settings.autodoc:
        from .examples import add_placeholders

        app.connect("doctree-read", lambda app, tree: add_placeholders(tree, settings), priority=100)
    if uses_gallery(config):
        from .gallery import hooks

        hooks.register(app)
    # Sphinx passes over names in conf.py that it does not know.
    for name in getattr(config, "_raw_config", ()):
        short = name.removeprefix(PREFIX)
        if short == name or short in SETTINGS:
            continue
        if (option := short.replace("_", "-")) in OPTIONS:
            # No warning, since it may be the author's own variable.
            logger.info(f'"{name}" is no setting. To set that option, put "{option}" in {PREFIX}defaults.')
        elif near := suggestion(short, SETTINGS):
            message = f'There is no setting "{name}".' + near.replace('"', f'"{PREFIX}', 1)
            logger.warning(message, location=f"{app.confdir / 'conf.py'}:", type="gradviz", subtype="config")
