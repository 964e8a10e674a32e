"""The options and the arguments of the figures that the ``autodoc`` setting adds, each by glob."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from ..errors import GradvizError
from .options import Options, find_option

_Value = TypeVar("_Value")
# Each glob with its names and their values, in the order in which they apply.
ByGlob = tuple[tuple[str, tuple[tuple[str, _Value], ...]], ...]

# The example is on the page already, its call is what is drawn, and one label can't serve many figures.
_FIXED = ("output", "context", "start-after", "end-before", "allow-empty", "include-source", "nofigs", "name")


def for_object(name: str, by_glob: ByGlob[_Value]) -> dict[str, _Value] | None:
    """Give what the globs have for an object, the later over the earlier. It gives None if none matches."""
    matching = [pairs for pattern, pairs in by_glob if fnmatchcase(name, pattern)]
    return {key: value for pairs in matching for key, value in pairs} if matching else None


def parse_options(value: object) -> ByGlob[object]:
    """Read options for all figures, and globs with options of their own. The former apply first."""
    if not isinstance(value, Mapping):
        raise ValueError('a mapping such as {"collapse": True, "mylib.nets.*": {"table": True}}')
    common = {key: given for key, given in value.items() if not _is_glob(str(key))}
    by_glob = [("*", _checked(common))]
    for pattern in (key for key in value if key not in common):
        if not isinstance(value[pattern], Mapping):
            raise GradvizError(f'"{pattern}" needs a mapping of options, such as {{"table": True}}.')
        try:
            by_glob.append((str(pattern).strip(), _checked(value[pattern])))
        except GradvizError as error:
            raise GradvizError(f'"{pattern}": {error}') from None
    return tuple(by_glob)


def _is_glob(key: str) -> bool:
    """Say whether a key names objects. Each has a module in its name, and no option has such a sign."""
    return any(sign in key for sign in ".*?[")


def _checked(options: Mapping[str, object]) -> tuple[tuple[str, object], ...]:
    Options().updated(options)  # raises if an option is wrong
    for option in map(find_option, options):
        if option.name in _FIXED:
            raise GradvizError(f'"{option.name}" does not apply to the figure of an example. Remove it.')
    return tuple((find_option(name).name, given) for name, given in options.items())


def parse_arguments(value: object) -> ByGlob[str]:
    if not isinstance(value, Mapping):
        raise ValueError('a mapping such as {"mylib.nets.*": "channels=8, x=torch.randn(1, 8, 32, 32)"}')
    return tuple((str(pattern).strip(), _arguments(pattern, text)) for pattern, text in value.items())


def _arguments(pattern: object, text: object) -> tuple[tuple[str, str], ...]:
    """Give the code of each argument by its name, in one spelling, so that its layout changes no address."""
    advice = 'Write them as in a call, each with its name: "channels=8, x=torch.randn(1, 8)".'
    if not isinstance(text, str | None):  # YAML gives None for a glob with nothing after it
        raise GradvizError(f'The arguments of "{pattern}" are no string. {advice}')
    try:
        call = ast.parse(f"f({text or ''}\n)", mode="eval").body
        compile(ast.Expression(call), "", "eval")  # which finds a name that is given twice
    except (SyntaxError, ValueError) as error:
        cause = getattr(error, "msg", error)
        raise GradvizError(f'The arguments of "{pattern}" can\'t be read: {cause}. {advice}') from None
    is_call = isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
    if (
        not isinstance(call, ast.Call)
        or not is_call
        or call.args
        or not all(own.arg for own in call.keywords)
    ):
        raise GradvizError(f'An argument of "{pattern}" has no name. {advice}')
    return tuple((str(keyword.arg), ast.unparse(keyword.value)) for keyword in call.keywords)


def asks_for_nodes(options: Options) -> bool:
    return options.detail in ("full", "ops") or options.is_about_autograd


def example_options(defaults: Options, written: Mapping[str, object]) -> Options:
    """Give the options of an example's figure: ``autodoc_options`` over the site's defaults.

    Readers of API docs know functions by their own names, and look for each argument in the picture. A model
    picture has both anyway.
    """
    unset = {option.attribute: getattr(Options, option.attribute) for option in map(find_option, _FIXED)}
    options = replace(defaults, **unset).updated(written)
    if asks_for_nodes(options):
        ours: dict[str, object] = {"show-inputs": True}
        if "labels" not in defaults.changed("drawing"):
            ours["labels"] = "forward"
        return options.updated({**ours, **written})
    return options
