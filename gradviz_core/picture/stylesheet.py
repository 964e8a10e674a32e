"""The stylesheet is the one home of the colours. Files that stand alone get theirs from it."""

import re
from functools import cache

from .assets import styles


@cache
def colours(scheme: str = "light") -> dict[str, str]:
    """Give a scheme's colours by name.

    The light ones are declared first. A dark one may be the last resort after a theme's own.
    """
    declared = re.findall(r"--gradviz-([\w-]+):(?:var\([\w-]+,)*([^;})]+)", styles("colours"))
    return dict(declared if scheme == "dark" else reversed(declared))


@cache
def standalone_css(scheme: str = "light") -> str:
    """Give the rules for the inside of a picture, without custom properties, which many viewers lack."""
    return re.sub(r"var\(--gradviz-([\w-]+)\)", lambda match: colours(scheme)[match[1]], styles("picture"))


@cache
def style_of(element: str, classes: frozenset[str]) -> dict[str, str]:
    """Give the properties of an SVG element that, with those around it, has these classes."""
    matches = []
    for selectors, declarations in re.findall(r"([^{}]+)\{([^{}]*)\}", standalone_css()):
        for selector in selectors.split(","):
            needed, last = set(re.findall(r"\.gradviz-([\w-]+)", selector)), selector.split()[-1]
            if needed <= classes and (last == element or (last[0] == "." and element == "text")):
                matches.append((len(needed), re.findall(r"([\w-]+):([^;]+)", declarations)))
    matches.sort(key=lambda match: match[0])  # the most specific rule wins
    return {name: value for _, properties in matches for name, value in properties}
