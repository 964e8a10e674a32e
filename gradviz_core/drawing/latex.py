"""From the author's text, with LaTeX between dollars, to text with marked maths.

Only what fits in one row of real text is understood. pylatexenc splits the source and knows the symbols, and
is imported only when there is maths.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..errors import GradvizError
from ..picture.maths import ACCENTS, MARKS, OVER, Face, in_face, runs_of
from ..picture.text import printable

# As in pandoc, a dollar before a digit closes nothing, so "$5 or $10" is text.
_MATHS = re.compile(r"\\\$|(\$\$?)((?:\\.|[^\\$])+)\1(?![0-9])")
_ACCENTS = {
    "hat": "\u0302", "widehat": "\u0302", "tilde": "\u0303", "widetilde": "\u0303", "bar": "\u0304",
    "overline": "\u0304", "dot": "\u0307", "ddot": "\u0308", "check": "\u030c", "acute": "\u0301",
    "grave": "\u0300", "breve": "\u0306", "vec": "\u20d7",
}  # fmt: skip
# Whether letters are then italic, and whether all is bold. None leaves that as it is.
_FONTS: dict[str, tuple[bool | None, bool | None]] = {
    **dict.fromkeys(["mathrm", "mathsf", "mathtt", "operatorname", "text", "textrm"], (False, None)),
    **dict.fromkeys(["mathbf", "textbf"], (False, True)),
    **dict.fromkeys(["mathit", "textit"], (True, None)),
    **dict.fromkeys(["boldsymbol", "bm"], (None, True)),
}
_ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT"}
_FUNCTIONS = "arg cos cosh det dim exp inf lim ln log max min Pr sin sinh sup tan tanh".split()  # noqa: SIM905
_SYMBOLS = {
    **{sign: sign for sign in "$%&#_{}"},
    **dict.fromkeys([",", ":", ";", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["!", "left", "right", "big", "Big", "bigl", "bigr"], ""),
    "|": "‖", "gets": "←", "prime": "\N{PRIME}", "ne": "≠",
}  # fmt: skip
_TYPED = {"-": "\N{MINUS SIGN}", "'": "\N{PRIME}", "~": " "}
_RELATIONS = "=<>≤≥≠≈≡∝∈→←↦⇒\N{TILDE OPERATOR}"
_OPERATORS = "+±·⊙⊗⊕∘\N{MINUS SIGN}\N{MULTIPLICATION SIGN}"
_DEEPEST = 20
_STEP = re.compile("(?<![A-Za-z])t(?![A-Za-z])([+\N{MINUS SIGN}][0-9]{1,9})?")
_KNOWN = "Greek letters, common symbols, accents, bold, subscripts and superscripts"


class _Token(NamedTuple):
    text: str = ""  # a character, or the name of a command
    is_command: bool = False
    inside: "list[_Token] | None" = None  # of braces


class _Letter(NamedTuple):
    text: str  # with its accents
    face: Face


class _Unsupported(Exception):
    """Its text completes "The maths ..."."""


@lru_cache(maxsize=1024)
def typeset(written: str, option: str) -> str:
    """Give the text of an option with its maths marked, or raise an error that names what is not known."""

    def replaced(found: re.Match[str]) -> str:
        if not found[2]:
            return "$"
        try:
            letters = _Row(_tokens(found[2]), Face(is_italic=True), 0).letters()
        except _Unsupported as cause:
            raise GradvizError(
                f'In "{option}", the maths {found[0]} {cause}. A picture can have {_KNOWN}. '
                "For a dollar sign, write \\$."
            ) from None
        return "".join(map(_marked, letters))

    escaped = re.sub(f"[{MARKS}]", lambda mark: ascii(mark[0])[1:-1], printable(written))
    return _MATHS.sub(replaced, escaped)


def _marked(letter: _Letter) -> str:
    text = unicodedata.normalize("NFC", letter.text)
    if letter.face.script or text[-1] not in ACCENTS:
        return in_face(text, letter.face)
    return in_face(text[:-1], letter.face) + in_face(ACCENTS[text[-1]], Face(OVER, is_bold=True))


def at_step(text: str, step: int, *, is_offset: bool = False) -> str | None:
    """Give the text with a number for each "t" in a script, as "h_2" for "h_t", or None if it has none.

    If the step ``is_offset``, it is added to the "t".
    """
    letters = [(letter, run.face) for run in runs_of(text) for letter in run.text]
    scripts = "".join(letter if face and face.script else " " for letter, face in letters)
    if not (steps := list(_STEP.finditer(scripts))):
        return None
    for found in reversed(steps):
        number = step + int((found[1] or "0").replace("\N{MINUS SIGN}", "-"))
        face = letters[found.start()][1]
        digits = (f"{number:+}" if number else "") if is_offset else str(number)
        upright = digits.replace("-", "\N{MINUS SIGN}"), face and face._replace(is_italic=False)
        letters[found.start() + is_offset : found.end()] = [upright]
    return "".join(in_face(letter, face) if face else letter for letter, face in letters)


def with_step(text: str, step: int, *, is_variable: bool) -> str:
    """Give a text for one step of a loop. The loop's own variable gets the number even if it has no "t"."""
    if (numbered := at_step(text, step)) or not is_variable:
        return numbered or text
    *_, last = runs_of(text)
    if last.face and last.face.script == "_":
        return text + in_face(f"({step})", Face("^"))
    name = in_face(text, Face(is_italic=True)) if len(text) == 1 else text
    return name + in_face(str(step), Face("_"))


def _tokens(source: str) -> list[_Token]:
    from pylatexenc import latexwalker, macrospec

    def of_nodes(nodes: list[Any]) -> Iterator[_Token]:
        for node in nodes:
            if isinstance(node, latexwalker.LatexCharsNode):
                yield from map(_Token, node.chars)
            elif isinstance(node, latexwalker.LatexMacroNode):
                yield _Token(node.macroname, is_command=True)
            elif isinstance(node, latexwalker.LatexGroupNode):
                yield _Token(inside=list(of_nodes(node.nodelist)))
            elif isinstance(node, latexwalker.LatexCommentNode):
                raise _Unsupported('has "%", which is written \\%')
            else:
                command = re.match(r"\\(\w+|.)|.", node.latex_verbatim())
                raise _Unsupported(f"has {command and command[0]}, which can't be drawn")

    # With no commands declared, each is a token of its own.
    walker = latexwalker.LatexWalker(source, macrospec.LatexContextDb(), tolerant_parsing=False)
    try:
        return list(of_nodes(walker.get_latex_nodes()[0]))
    except (latexwalker.LatexWalkerError, RecursionError):
        raise _Unsupported("has a brace or a \\begin with no partner") from None


@cache
def _symbol(command: str) -> str | None:
    from pylatexenc.latex2text import get_default_latex_context_db

    known = get_default_latex_context_db().get_macro_spec(command)
    text = known and known.simplify_repl
    return text if isinstance(text, str) and len(text) == 1 and text.isprintable() else None


class _Row:
    """Reads the tokens between two braces. Letters are in the ``face``, and all else is upright."""

    def __init__(self, tokens: list[_Token], face: Face, depth: int, *, is_text: bool = False) -> None:
        if depth > _DEEPEST:
            raise _Unsupported("is nested too deeply")
        self._tokens, self._face, self._depth, self._is_text = iter(tokens), face, depth, is_text

    def letters(self) -> list[_Letter]:
        letters: list[_Letter] = []
        for token in self._tokens:
            part = self._read(token)
            letters += part if token.inside or self._is_text else self._spaced(letters, part)
            if token.is_command and token.text in _FUNCTIONS:
                letters.append(_Letter("", self._face))  # a space, if a letter follows
        following = [*letters[1:], _Letter("", self._face)]
        return [
            letter if letter.text else letter._replace(text=" ")
            for letter, after in zip(letters, following, strict=False)
            if letter.text or (after.text.isalnum() and after.face.script == letter.face.script)
        ]

    def _spaced(self, before: list[_Letter], part: list[_Letter]) -> list[_Letter]:
        """Give a sign with the spaces that TeX would put around it."""
        if len(part) != 1 or part[0].face.script or not before:
            return part
        sign, space = part[0].text, self._upright(" ")
        is_binary = sign in _OPERATORS and before[-1].text not in ("(", "[", " ")
        if sign in _RELATIONS or is_binary:
            return [*([] if before[-1].text == " " else space), *part, *space]
        return [*part, *space] if sign == "," else part

    def _read(self, token: _Token) -> list[_Letter]:
        if token.inside is not None:
            return _Row(token.inside, self._face, self._depth + 1, is_text=self._is_text).letters()
        if token.is_command:
            return self._command(token.text)
        if self._is_text:
            return [_Letter(token.text, self._face)]
        if token.text in "_^":
            if len(self._face.script) == 2:
                raise _Unsupported("has scripts that are three deep")
            return self._argument(token.text, self._face._replace(script=self._face.script + token.text))
        return [] if token.text.isspace() else self._character(_TYPED.get(token.text, token.text))

    def _command(self, name: str) -> list[_Letter]:
        face, command = self._face, f"\\{name}"
        if name in _ACCENTS:
            letters = self._argument(command, face)
            own = [at for at, letter in enumerate(letters) if letter.face.script == face.script]
            for at in own if name == "overline" else own[(len(own) - 1) // 2 :][:1]:
                letters[at] = letters[at]._replace(text=letters[at].text + _ACCENTS[name])
            return letters
        if name in _FONTS:
            is_italic, is_bold = _FONTS[name]
            face = Face(
                face.script, face.is_italic if is_italic is None else is_italic, is_bold or face.is_bold
            )
            return self._argument(command, face, is_text=name.startswith("text"))
        if name in _ALPHABETS:
            letters = self._argument(command, face._replace(is_italic=False))
            return [letter._replace(text=_in_alphabet(letter.text, name)) for letter in letters]
        if name == "sqrt":
            letters = self._argument(command, face)
            if letters and letters[0].text == "[":
                raise _Unsupported("has \\sqrt[...], which can't be drawn")
            if sum(letter.face.script == face.script for letter in letters) > 1:
                letters = [*self._upright("("), *letters, *self._upright(")")]
            return [*self._upright("√"), *letters]
        if name in _FUNCTIONS:
            return self._upright(name)
        if name in _SYMBOLS:
            return self._upright(_SYMBOLS[name])
        if symbol := _symbol(name):
            return self._character(symbol)
        raise _Unsupported(f"has {command}, which can't be drawn")

    def _argument(self, of: str, face: Face, *, is_text: bool = False) -> list[_Letter]:
        """Read what the next token gives, with any arguments of its own."""
        token = next((token for token in self._tokens if token.is_command or token.text != " "), None)
        if token is None:
            raise _Unsupported(f"has nothing after {of}")
        inner = _Row([], face, self._depth + 1, is_text=is_text or self._is_text)
        inner._tokens = self._tokens
        return inner._read(token)

    def _character(self, character: str) -> list[_Letter]:
        is_capital_greek = "\N{GREEK CAPITAL LETTER ALPHA}" <= character <= "Ω"
        if character.isalpha() and not is_capital_greek:
            return [_Letter(character, self._face)]
        return self._upright(character)

    def _upright(self, text: str) -> list[_Letter]:
        return [_Letter(character, self._face._replace(is_italic=False)) for character in text]


def _in_alphabet(letter: str, command: str) -> str:
    kind = "CAPITAL" if letter.isupper() else "SMALL" if letter.islower() else ""
    name = f"{kind} {letter.upper()}" if kind else unicodedata.name(letter[:1] or " ", "")
    for start in ("", "MATHEMATICAL "):  # The commonest are older than the rest, and have shorter names.
        try:
            return unicodedata.lookup(f"{start}{_ALPHABETS[command]} {name}")
        except KeyError:
            continue
    raise _Unsupported(f'has \\{command} of "{letter}", which can\'t be drawn')
