"""The options as flags, for the command line and the cell magic."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..config import parsers
from ..config.options import OPTIONS, REPEATABLE, find_option
from ..errors import GradvizError
from ..output import files

_FLAGS = {f"--{option.name}" for option in OPTIONS.values() if option.parse is parsers.flag}


def add_flags(parser: argparse.ArgumentParser) -> None:
    endings = " ".join(f".{name}" for name in files.FORMATS)
    parser.add_argument("-o", dest="file", type=Path, help=f"the file to write: {endings}")
    titles = {"drawing": "drawing", "running": "running", "page": "the page", "file": "the file"}
    groups = {key: parser.add_argument_group(title) for key, title in titles.items()}
    for option in OPTIONS.values():
        flag = f"--{option.name}"
        takes_none = flag in _FLAGS or option.name == "context"
        groups[option.group].add_argument(
            flag,
            dest=option.name,
            action="append" if option.name in REPEATABLE else "store",
            default=argparse.SUPPRESS,
            nargs="?" if takes_none else None,
            metavar="true|false" if flag in _FLAGS else "VALUE",
            help=option.help.replace("%", "%%"),
        )


def with_values(words: Sequence[str]) -> list[str]:
    """Spell out each bare flag's value, or argparse would take SOURCE for it."""
    return [
        f"{word}=true" if word in _FLAGS and after.lower() not in parsers.FLAG_WORDS else word
        for word, after in zip(words, [*words[1:], ""], strict=False)
    ]


def written_options(arguments: argparse.Namespace, unknown: Sequence[str], advice: str) -> dict[str, object]:
    """Give the options among what ``parse_known_args`` gave.

    The ``advice`` is for a word that is no option.
    """
    if unknown:
        word = unknown[0]
        if word.startswith("--"):
            name = find_option(word[2:].split("=")[0]).name
            if word != f"--{name}":
                raise GradvizError(f"Write {word} as --{name}.")
        raise GradvizError(f'"{word}" was not expected. {advice}')
    return {name: value for name, value in vars(arguments).items() if name in OPTIONS}
