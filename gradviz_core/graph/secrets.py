"""Quoting a line of code without its strings and its comment, which are where secrets stand."""

import re

HIDDEN = '"…"'
# A string may go on to the next line.
_STRING_OR_COMMENT = re.compile(
    r"""(?:\b[bfrtuBFRTU]{1,2})?(\"\"\"|\'\'\'|["'])(?:\\.|(?!\1).)*(?:\1|$)|(#.*)"""
)
_NO_NAME = re.compile(r"://|^[/~]|^[A-Za-z]:\\|(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20}")


def without_secrets(line: str) -> str:
    """Give the line with "…" for each string. It must not begin inside one."""
    return _STRING_OR_COMMENT.sub(lambda match: "" if match[2] else HIDDEN, line).strip()


def public_key(key: str) -> str:
    """Give a dictionary's key as a tensor's name. One that looks like a URL, a path or a token is no name."""
    return "…" if _NO_NAME.search(key) else key
