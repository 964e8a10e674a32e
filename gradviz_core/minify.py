"""Takes comments and spare white space out of our own stylesheet and script. It is no general minifier."""

import re

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_CSS_GAP = re.compile(rf"(?P<kept>{_STRING})|(?:\s|/\*.*?\*/)+", re.DOTALL)
# Prettier ends every statement, and puts a space after a division's slash. ESLint refuses nested templates.
_PATTERN = r"(?<=[ (])/(?![ */])(?:\\.|[^/\\\n])+/"
_SCRIPT_GAP = re.compile(rf"(?P<kept>{_STRING}|`[^`]*`|{_PATTERN})|(?:\s|/\*.*?\*/|//[^\n]*)+", re.DOTALL)
_WORD_OR_SIGNS = re.compile(r"[\w$#]{2}|\+\+|--")


def _sides(gap: re.Match[str]) -> tuple[str, str]:
    return gap.string[gap.start() - 1 : gap.start()], gap.string[gap.end() : gap.end() + 1]


def minified_css(css: str) -> str:
    def squeeze(gap: re.Match[str]) -> str:
        before, after = _sides(gap)
        return gap["kept"] or ("" if before in "{};:,>(" or after in "{}>)!" else " ")

    return _CSS_GAP.sub(squeeze, css)


def minified_script(code: str) -> str:
    def squeeze(gap: re.Match[str]) -> str:
        return gap["kept"] or (" " if _WORD_OR_SIGNS.fullmatch("".join(_sides(gap))) else "")

    return _SCRIPT_GAP.sub(squeeze, code)
