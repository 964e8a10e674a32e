"""The code in a ``>>>`` session, with every line left where it was.

``doctest``'s own parser refuses what real docstrings do, such as going on to the next line with ``>>>``.
"""

import ast
import re
from typing import NamedTuple

from .kinds import Raises

_PROMPT = re.compile(r"\s*(>>>|\.\.\.)(?: (.*))?$")
_SKIP = re.compile(r"#\s*doctest:.*\+SKIP")
_XDOCTEST_SKIP = re.compile(r"#\s*xdoc(?:test)?:.*?([+-])\s*SKIP")
_STRINGS_AND_COMMENTS = re.compile(r"""(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|#.*)""")


class ExampleCode(NamedTuple):
    text: str  # An empty line parts its examples.
    raises: tuple[Raises, ...]
    skipped: tuple[int, ...]  # the indices of the lines that xdoctest would skip


class _Example(NamedTuple):
    first: int  # an index into the lines
    code: list[str]
    output: list[str]

    @property
    def is_open(self) -> bool:
        bare = _STRINGS_AND_COMMENTS.sub("", "\n".join(self.code))
        return bare.endswith("\\") or sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))

    @property
    def exception(self) -> str | None:
        lines = [line.rstrip() for line in self.output]
        if not lines or not lines[0].lstrip().startswith("Traceback ("):
            return None
        indent = lines[0][: -len(lines[0].lstrip())]
        named = (re.match(rf"{indent}(?:\w+\.)*(\w+)(?::|$)", line) for line in lines[1:])
        return next((match[1] for match in named if match), "Exception")


def read_session(text: str) -> tuple[str, tuple[Raises, ...]]:
    """Give the code of a session, and the exceptions that it expects. Plain code comes back as it is."""
    if not _is_session(text):
        return text, ()
    lines = text.split("\n")
    code = [""] * len(lines)
    raises = []
    for example in _examples(lines):
        if not any(map(_SKIP.search, example.code)):
            code[example.first : example.first + len(example.code)] = example.code
            if example.exception:
                raises.append((example.first + 1, example.first + len(example.code), example.exception))
    return "\n".join(code), tuple(raises)


def example_code(docstring: str) -> ExampleCode:
    """Give the code without prose and output, so that an edit to those changes nothing."""
    code: list[str] = []
    raises: list[Raises] = []
    skipped: list[int] = []
    is_skipping = False
    for example in _examples(docstring.split("\n")):
        # xdoctest's mark holds for its statement or, on a line of its own, for the rest of the section.
        marks = [mark[1] == "+" for line in example.code if (mark := _XDOCTEST_SKIP.search(line))]
        if marks and example.code[0].lstrip().startswith("#"):
            is_skipping = marks[-1]
        if not any(map(_SKIP.search, example.code)):
            if example.exception:
                raises.append((len(code) + 1, len(code) + len(example.code), example.exception))
            is_skipped = marks[-1] if marks else is_skipping
            if is_skipped:
                skipped += [index for index, line in enumerate(example.code, len(code)) if line]
            code += example.code
        if code and code[-1] and not all(map(str.strip, example.output)):
            code.append("")
        if any(map(is_examples_heading, example.output)):
            is_skipping = False
    return ExampleCode("\n".join(code).rstrip("\n"), tuple(raises), tuple(skipped))


def is_examples_heading(line: str) -> bool:
    return bool(re.fullmatch(r"Examples?:{0,2}", line.strip()))


def _is_session(text: str) -> bool:
    if ">>>" not in text or not re.search(r"^\s*>>>", text, re.MULTILINE):
        return False
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        # Unless it is broken code with an example in a docstring.
        return not re.search("\"\"\"|'''", text[: text.index(">>>")])
    return False


def _examples(lines: list[str]) -> list[_Example]:
    examples: list[_Example] = []
    for index, line in enumerate(lines):
        last = examples[-1] if examples else None
        prompt = _PROMPT.match(line)
        code = (prompt[2] or "") if prompt else line
        looks_continued = prompt and (prompt[1] == "..." or code.startswith(" "))
        if last and not last.output and (last.is_open or looks_continued):
            last.code.append(code)
        elif prompt and prompt[1] == ">>>":
            examples.append(_Example(index, [code], []))
        elif last:
            last.output.append(line)
    return examples
