"""The options of the figures that the ``autodoc`` setting adds."""

from collections.abc import Mapping
from dataclasses import replace

from ..errors import GradvizError
from .options import Options, find_option

# The example is on the page already, its call is what is drawn, and one label can't serve many figures.
_FIXED = ("output", "context", "start-after", "end-before", "allow-empty", "include-source", "nofigs", "name")


def parse_options(value: object) -> tuple[tuple[str, object], ...]:
    if not isinstance(value, Mapping):
        raise ValueError('a mapping such as {"collapse": True}')
    Options().updated(value)  # raises if an option is wrong
    for option in map(find_option, value):
        if option.name in _FIXED:
            raise GradvizError(f'"{option.name}" does not apply to the figure of an example. Remove it.')
    return tuple((find_option(name).name, given) for name, given in value.items())


def example_options(defaults: Options, written: tuple[tuple[str, object], ...]) -> Options:
    """Give the options of an example's figure: ``autodoc_options`` over the site's defaults.

    Readers of API docs know functions by their own names, and look for each argument in the picture.
    """
    ours: dict[str, object] = {"show-inputs": True}
    if "labels" not in defaults.changed("drawing"):
        ours["labels"] = "forward"
    unset = {option.attribute: getattr(Options, option.attribute) for option in map(find_option, _FIXED)}
    return replace(defaults, **unset).updated(ours).updated(dict(written))
