"""Calls Graphviz, for ``forkserver``. It can crash and can't be interrupted, so it runs in a worker."""

import base64
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pygraphviz

# Graphviz leaks a little with each layout, so a worker retires after this many bytes of them.
_MOST_OUTPUT = 20 << 20
_output = 0
# A label that begins with an empty row crashes this build of Graphviz.
_EMPTY_ROW = re.compile(r"(^|\n|\\n)(?=\n|\\n)")
_MAY_HAVE_EMPTY_ROW = re.compile(r'("|\n|\\n)(\n|\\n)')


def preload(*_: object) -> None:
    """Do nothing, since importing this module has loaded Graphviz."""


def serve(request: dict[str, Any], reply: Callable[[object], None]) -> bool:
    global _output
    source, format_, engine, data = request["source"], request["format"], request["engine"], b""
    with suppress(ValueError, subprocess.CalledProcessError):  # Graphviz has printed why
        if program := request["program"]:
            data = subprocess.check_output([program, f"-K{engine}", f"-T{format_}"], input=source.encode())
        else:
            data = _embedded(source, format_, engine)
    if not data:
        os._exit(1)
    reply(base64.b64encode(data).decode())
    _output += len(data)
    return _output < _MOST_OUTPUT


def _embedded(source: str, format_: str, engine: str) -> bytes:
    graph = pygraphviz.AGraph(string=source)
    if _MAY_HAVE_EMPTY_ROW.search(source):
        for node in graph.nodes():
            label = node.attr.get("label") or ""
            if (spaced := _EMPTY_ROW.sub(r"\1 ", label)) != label and label[0] != "<":
                node.attr["label"] = spaced
    return bytes(graph.draw(format=format_, prog=engine))
