"""The far side of ``client``, for ``forkserver``."""

import base64
import gc
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from ..config.options import Options
from ..errors import GradvizError
from ..graph import claims, serialize
from ..picture.model import unpack
from .about import description, gap_warning
from .renderer import Renderer
from .standalone import standalone_svg, to_pdf


def preload(*_: object) -> None:
    gc.set_threshold(50_000)  # drawing makes many objects and few cycles


@cache
def _renderer(dot: str | None) -> Renderer:
    return Renderer(dot, sys.path)


def serve(request: dict[str, Any], reply: Callable[[object], None]) -> bool:
    reply(answer(request, _renderer(request["dot"])))
    return True


def answer(request: dict[str, Any], renderer: Renderer) -> dict[str, Any]:
    try:
        return {"result": _result(request, renderer)}
    except GradvizError as error:
        return {"error": str(error)}


def _result(request: dict[str, Any], renderer: Renderer) -> object:
    if request["task"] == "preload":
        renderer.preload()
        return None
    if request["task"] == "pdf":
        svg = standalone_svg(unpack(request["picture"]))
        return base64.b64encode(to_pdf(svg, fit_page=True)).decode()
    graph = serialize.loads(request["graph"])
    given: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in request["options"].items()}
    options = Options(**given)
    claims.check(
        graph, options.expect, options.aliases
    )  # here, so that a stored picture shows that they held
    picture = renderer.picture(graph, options, inner_pictures=True, code=request["code"])
    warning = "\n".join(filter(None, [gap_warning(graph, options), picture.warning]))
    return picture.pack(), description(graph), warning
