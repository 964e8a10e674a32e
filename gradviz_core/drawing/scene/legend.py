"""A key to the kinds of box in a picture."""

from .labels import Label
from .parts import Box, BoxKind, Scene, Variant

_KINDS: dict[BoxKind, str] = {
    "leaf": "leaf",
    "input": "input",
    "op": "operation",
    "module": "folded",
    "saved": "saved for backward",
    "base": "base of a view",
    "output": "output",
}
_VARIANTS: dict[Variant, tuple[BoxKind, str]] = {
    "stacked": ("module", "many alike"),
    "frozen": ("op", "gets no gradient"),
    "derived": ("op", "made by backward"),
    "highlight": ("op", "highlighted"),
    "only": ("op", "not in every panel"),
    "differs": ("op", "differs"),
}
_LAYERS: dict[Variant, str] = {
    "conv": "convolution",
    "linear": "linear",
    "attention": "attention",
    "recurrent": "recurrent",
    "norm": "normalisation",
    "activation": "activation",
    "pool": "pooling",
    "embedding": "embedding",
}


def legend_of(scene: Scene) -> tuple[Box, ...]:
    boxes = [box for box in scene.boxes if box.role == "node"]
    kinds, variants = {box.kind for box in boxes}, {variant for box in boxes for variant in box.variants}
    if scene.is_model:  # a box of a kind of layer has that kind's colour
        kinds = {box.kind for box in boxes if _LAYERS.keys().isdisjoint(box.variants)}
    keys = [
        Box(kind, (Label(words, "detail"),), role="key") for kind, words in _KINDS.items() if kind in kinds
    ]
    keys += (
        Box("op", (Label(words, "detail"),), (kind,), role="key")
        for kind, words in _LAYERS.items()
        if kind in variants
    )
    for variant, (kind, words) in _VARIANTS.items():
        if variant in variants:
            keys.append(Box(kind, (Label(words, "detail"),), (variant,), role="key"))
    return tuple(keys)
