"""Parsers for the values of options and settings, written as text or given from Python.

Each raises ``ValueError`` with the rest of the sentence "X must be ...".
"""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..errors import GradvizError, suggestion

FLAG_WORDS = {"true": True, "yes": True, "on": True, "1": True}
FLAG_WORDS |= {"false": False, "no": False, "off": False, "0": False}
_NAMED_SIZES = 'names with whole numbers, as in "B=2, T=10"'
_POINTS = {"pt": 1, "px": 0.75, "pc": 12, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4}


def unquoted(written: str) -> str:
    match = re.fullmatch(r"""(["'])([^"']+)\1""", written.strip())
    return match[2] if match else written


def flag(value: object) -> bool:
    word = "" if value is None else str(value).strip().lower()
    if word and word not in FLAG_WORDS:
        raise ValueError("true or false")
    return FLAG_WORDS.get(word, True)


def text(value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError("some text")
    return str(value).strip()


def whole(least: int, most: int | None = None) -> Callable[[object], int]:
    def parse(value: object) -> int:
        digits = str(value).strip()
        if re.fullmatch(r"[0-9]{1,20}", digits) and least <= int(digits) <= (most or math.inf):
            return int(digits)
        raise ValueError(f"a whole number from {least}" + (f" to {most}" if most else " up"))

    return parse


def seconds(value: object) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)\s*s?", str(value).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("a number of seconds above 0")
    return float(match[1])


def choice(*allowed: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in allowed:
            raise ValueError(" or ".join(filter(None, [", ".join(allowed[:-1]), allowed[-1]])))
        return word

    return parse


def items(value: object) -> tuple[str, ...]:
    parts = value if isinstance(value, list | tuple) else text(value).split(",")
    return tuple(unquoted(text(part)) for part in parts if part is not None and str(part).strip())


def items_or_flag(value: object) -> tuple[str, ...] | None:
    """Give None for "true", which leaves the choice to us, and no items for "false"."""
    word = "true" if value is None else str(value).strip().lower() or "true"
    if word in FLAG_WORDS and not word.isdigit():
        return None if FLAG_WORDS[word] else ()
    return items(value)


def text_or_flag(value: object) -> str | None:
    """Give None for "true", which leaves the text to us, and no text for "false"."""
    word = "true" if value is None else str(value).strip().lower() or "true"
    if word in ("true", "false"):
        return None if word == "true" else ""
    return " ".join(str(value).split())


def notes(value: object) -> tuple[str, ...]:
    """Give each note as "pattern: text". A line that does not begin so goes on from the one before."""
    if isinstance(value, Mapping):
        quoted = {f'"{key}"' if " " in str(key) else key: words for key, words in value.items()}
        value = [f"{pattern}: {' '.join(text(words).split())}" for pattern, words in quoted.items()]
    parsed: list[str] = []
    parts = value if isinstance(value, list | tuple) else [value]
    for part in parts:
        lines = (" ".join(line.split()) for line in text(part).splitlines())
        for line in filter(None, lines):
            if re.match(r'(?:[^\s:]+|"[^":]+"): \S', line):
                parsed.append(line)
            elif parsed:
                parsed[-1] += f" {line}"
            else:
                raise ValueError('a line for each note, as in "weight: This one is trained."')
    return tuple(parsed)


class OptionLine(NamedTuple):
    patterns: tuple[str, ...]
    text: str


def split_line(line: str) -> OptionLine:
    """Give the two sides of a line that ``lines`` gave."""
    patterns, _, words = line.partition(": ")
    return OptionLine(tuple(patterns.split(", ")), words)


def lines(example: str, allowed: Sequence[str] = ()) -> Callable[[object], tuple[str, ...]]:
    """Give a parser for lines of "pattern, pattern: text". Only an ``allowed`` text will do, if any are."""
    wanted = f'lines such as "{example}"'

    def parse_pair(patterns: object, words: object) -> str:
        if not isinstance(words, str | int | float) or isinstance(words, bool):
            raise ValueError(f"{wanted}, with any text in quotes that would be read as something else")
        names = items(patterns if isinstance(patterns, tuple) else str(patterns).strip() or ())
        said = " ".join(unquoted(str(words)).split())
        if not names or not said or any(": " in name for name in names):
            raise ValueError(wanted)
        if allowed and (said := said.lower()) not in allowed:
            kinds = f" The kinds are: {', '.join(allowed)}."
            raise GradvizError(f'There is no kind "{said}" to fill with.{suggestion(said, allowed)}{kinds}')
        return f"{', '.join(names)}: {said}"

    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, Mapping):
            return tuple(parse_pair(*pair) for pair in value.items())
        if isinstance(value, list | tuple):
            return tuple(line for part in value for line in parse(part))
        if value is False or str(value).strip().lower() == "false":  # to turn a default off
            return ()
        if not isinstance(value, str) or not value.strip():
            raise ValueError(wanted)
        written = [line for line in value.splitlines() if line.strip()]
        if len(written) == 1 and ":" in (inside := unquoted(written[0])):
            written = [inside]
        return tuple(parse_pair(*line.partition(": " if ": " in line else ":")[::2]) for line in written)

    return parse


def named_sizes(value: object) -> tuple[str, ...]:
    """Give each as "name=size"."""
    if value is False or str(value).strip().lower() == "false":
        return ()
    if isinstance(value, Mapping):
        value = [f"{name}={size}" for name, size in value.items()]
    written = "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
    pair = r"([^=:,\s][^=:\n]*?)\s*[=:]\s*([0-9]{1,18})(?:[,;\s]+|$)"
    names: dict[int, str] = {}
    rest = written.lstrip()
    while found := re.match(pair, rest):
        name, size, rest = " ".join(unquoted(found[1]).split()), int(found[2]), rest[found.end() :]
        if name.isdigit() or "," in re.sub(r"\$.*\$", "", name):
            raise ValueError(_NAMED_SIZES)
        if names.setdefault(size, name) != name:
            raise GradvizError(
                f'"dims" has two names for the size {size}: {names[size]} and {name}. A size is known by its '
                "value alone, so pick other sizes in the code, such that these differ."
            )
        if other := [other for other in names if names[other] == name and other != size]:
            raise GradvizError(f'"dims" has {name} for both {other[0]} and {size}. Give each its own name.')
    if rest or not (names or isinstance(value, list | tuple)):
        raise ValueError(_NAMED_SIZES)
    return tuple(f"{name}={size}" for size, name in names.items())


def expressions(value: object) -> str:
    """Give the expressions as a single one. A settings file may give them as a list, or by title."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{str(title)!r}: {text(code)}" for title, code in value.items()) + "}"
    return ", ".join(map(text, value)) if isinstance(value, list | tuple) else text(value)


def exception(value: object) -> str:
    name = value.__name__ if isinstance(value, type) else str(value or "").strip().rpartition(".")[2]
    if not name.isidentifier():
        raise ValueError("the name of one exception, such as RuntimeError")
    return name


def css_classes(value: object) -> tuple[str, ...]:
    names = tuple(name for part in items(value) for name in part.split())
    if not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise ValueError('class names made of letters, digits, "-" and "_"')
    return names


def css_length(value: object) -> str:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)\s*(%|px|em|rem|ex|pt|pc|in|cm|mm|)", str(value).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("a length such as 400px, 30em or 80%")
    return match[1] + (match[2] or "px")


def fixed_length(value: object) -> str:
    with suppress(ValueError):
        if points(length := css_length(value)):
            return length
    raise ValueError("a length such as 250pt, 9cm or 400px")


def points(length: str) -> float:
    """Give a length in points, or 0 for one such as "80%", which means nothing without a page."""
    number, unit = re.findall(r"([0-9.]*)(.*)", length)[0]
    return float(number) * _POINTS[unit] if unit in _POINTS else 0
