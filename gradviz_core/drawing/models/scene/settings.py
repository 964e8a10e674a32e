"""A layer's main settings in a few characters, such as a kernel, a stride, and the widths in and out."""

import re
from collections.abc import Mapping, Sequence

from ....graph.model import Shape
from ...folding.layer_kinds import LayerKind
from ...scene.wording import TIMES

ARROW = "\N{RIGHTWARDS ARROW}"
_WIDTHS = [
    ("in_channels", "out_channels"),
    ("in_features", "out_features"),
    ("num_embeddings", "embedding_dim"),
    ("input_size", "hidden_size"),
]
_HEADS = re.compile(r"(n|num)_?(attention_)?heads?|heads")


def _sizes(text: str) -> list[str]:
    return re.findall(r"-?[0-9]+", text)


def _one_or_all(text: str) -> str:
    sizes = _sizes(text)
    return sizes[0] if len(set(sizes)) == 1 else TIMES.join(sizes)


def widths_of(settings: Mapping[str, str]) -> tuple[str, str] | None:
    return next(((settings[a], settings[b]) for a, b in _WIDTHS if a in settings and b in settings), None)


def from_weights(kind: LayerKind, shapes: Sequence[Shape | None]) -> dict[str, str]:
    """The settings that a weight's shape gives away, for a layer whose own are not known."""
    weight = max((shape for shape in shapes if shape), key=len, default=())
    if kind == "conv" and len(weight) > 2:  # its first two sizes depend on groups, and on being transposed
        return {"kernel_size": str(weight[2:]), "weight": f"{weight[0]}{TIMES}{weight[1]}"}
    if kind in ("linear", "embedding") and len(weight) == 2:
        first, second = map(str, weight[:: -1 if kind == "linear" else 1])
        return {"in_features": first, "out_features": second}
    return {}


def settings_text(kind: LayerKind, class_name: str, settings: Mapping[str, str]) -> str:
    parts, widths = [], widths_of(settings)
    if kernel := _sizes(settings.get("kernel_size", "")):
        dimensions = re.search(r"([23])d$", class_name)
        kernel *= int(dimensions[1]) if dimensions and len(kernel) == 1 else 1
        stride = _one_or_all(settings.get("stride", "1"))
        is_usual = stride == "1" if kind != "pool" else stride == _one_or_all(settings["kernel_size"])
        parts.append(
            (TIMES.join(kernel) if len(kernel) > 1 else f"kernel {kernel[0]}")
            + ("" if is_usual else f" /{stride}")
        )
    if (dilation := _one_or_all(settings.get("dilation", "1"))) not in ("1", ""):
        parts.append(f"dilation {dilation}")
    if kind == "conv" and (groups := settings.get("groups", "1")) != "1":
        parts.append("depthwise" if widths and groups == widths[0] else f"{groups} groups")
    if kind == "attention":
        heads = [value for name, value in settings.items() if _HEADS.fullmatch(name)]
        return f"{heads[0]} head{'s' * (heads[0] != '1')}" if heads else ""
    if widths:
        parts.append(ARROW.join(widths))
    elif "weight" in settings:
        parts.append(f"weight {settings['weight']}")
    if kind == "recurrent" and settings.get("num_layers", "1") != "1":
        parts.append(f"{settings['num_layers']} layers")
    if settings.get("bidirectional") == "True":
        parts.append("both ways")
    if "scale_factor" in settings:
        parts.append(f"by {settings['scale_factor'].removesuffix('.0')}")
    return ", ".join(parts)
