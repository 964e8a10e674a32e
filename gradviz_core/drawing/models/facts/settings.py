"""A layer's main settings, such as a kernel, a stride, and the widths in and out."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import asdict

from ....graph.model import Shape
from ...folding.layer_kinds import LayerKind

_WIDTHS = [
    ("in_channels", "out_channels"),
    ("in_features", "out_features"),
    ("num_embeddings", "embedding_dim"),
    ("input_size", "hidden_size"),
]
_HEADS = re.compile(r"(n|num)_?(attention_)?heads?|heads")

Widths = tuple[str, str]  # in and out, as recorded


class LayerSettings(Struct, frozen=True):
    """Each is empty if it is not known, or is what a reader would take for granted."""

    kernel: tuple[int, ...] = ()
    stride: tuple[int, ...] = ()  # this and the dilation have one size if all theirs are equal
    is_transposed: bool = False  # so its stride enlarges
    dilation: tuple[int, ...] = ()
    groups: str = ""
    is_depthwise: bool = False
    widths: Widths | None = None
    weight: Shape = ()  # the first two sizes of a convolution's, where its widths are not known
    layers: str = ""
    is_bidirectional: bool = False
    scale: str = ""
    output: tuple[int, ...] = ()  # the size that an adaptive pool gives, unless that is one element
    heads: str = ""
    kv_heads: str = ""
    is_causal: bool = False
    has_bias: bool = False  # that an attention learns, and adds to its scores
    top: tuple[int, int] | None = None  # a router picks so many, of so many
    scoring: str = ""  # the one activation of a router
    parts: int = 0  # of a split
    part_sizes: tuple[int | str, ...] = ()  # if they are few and differ
    experts: str = ""

    def __bool__(self) -> bool:
        return self != _NONE


_NONE = LayerSettings()


def widths_of(recorded: Mapping[str, str]) -> Widths | None:
    return next(((recorded[a], recorded[b]) for a, b in _WIDTHS if a in recorded and b in recorded), None)


def settings_of(
    kind: LayerKind, class_name: str, recorded: Mapping[str, str], weights: Sequence[Shape | None] = ()
) -> LayerSettings:
    """Give a layer's settings from those that were recorded, and else from the shapes of its weights."""
    if kind == "attention":
        return LayerSettings(
            heads=next((value for name, value in recorded.items() if _HEADS.fullmatch(name)), "")
        )
    widths, kernel, first_sizes = (
        widths_of(recorded),
        _sizes(recorded.get("kernel_size", "")),
        tuple[int | str, ...](),
    )
    weight = () if widths else max((shape for shape in weights if shape), key=len, default=())
    if kind == "conv" and len(weight) > 2:  # its first two sizes depend on groups, and on being transposed
        kernel, first_sizes = kernel or _sizes(str(weight[2:])), weight[:2]
    elif kind == "linear" and len(weight) == 2:
        widths = str(weight[1]), str(weight[0])
    elif kind == "embedding" and len(weight) == 2:
        widths = str(weight[0]), str(weight[1])

    stride = _one_or_all(_sizes(recorded.get("stride", "1"))) if kernel else ()
    usual_stride = _one_or_all(kernel) if kind == "pool" else (1,)
    kernel = _on_each_side(kernel, class_name)
    dilation = _one_or_all(_sizes(recorded.get("dilation", "1")))
    groups = recorded.get("groups", "1") if kind == "conv" else "1"
    layers = recorded.get("num_layers", "1") if kind == "recurrent" else "1"
    written = recorded.get("output_size", "") if kind == "pool" else ""
    output = () if "None" in written else _sizes(written)
    return LayerSettings(
        kernel=kernel,
        stride=() if stride == usual_stride else stride,
        is_transposed=bool(kernel) and "Transpose" in class_name,
        dilation=() if dilation == (1,) else dilation,
        groups="" if groups == "1" else groups,
        is_depthwise=groups != "1" and widths is not None and groups == widths[0],
        widths=widths,
        weight=first_sizes,
        layers="" if layers == "1" else layers,
        is_bidirectional=recorded.get("bidirectional") == "True",
        scale=recorded.get("scale_factor", ""),
        output=_on_each_side(output, class_name) if set(output) != {1} else (),
    )


def common_settings(one: LayerSettings, other: LayerSettings) -> LayerSettings:
    if one == other:
        return one
    return LayerSettings(
        **{name: value for name, value in asdict(one).items() if value == getattr(other, name)}
    )


@lru_cache(maxsize=256)
def _sizes(recorded: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?[0-9]{1,18}", recorded)))


def _on_each_side(sizes: tuple[int, ...], class_name: str) -> tuple[int, ...]:
    dimensions = re.search(r"([23])d$", class_name)
    return sizes * int(dimensions[1]) if len(sizes) == 1 and dimensions else sizes


def _one_or_all(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return sizes[:1] if len(set(sizes)) == 1 else sizes
