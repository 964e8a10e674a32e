"""The title of a box whose class says less than its contents do: "Conv-BN-ReLU", or "Bottleneck x3"."""

import re

from msgspec.structs import replace

from ..facts.descriptions import Description, Group, NamedModule, Series
from .titles import Titles

_CONTAINER = re.compile("Stage|List|Sequential")


def by_contents(description: Description, titles: Titles) -> Description:
    """Give a description that goes by its contents, unless its class says more or has been renamed."""
    if description.given or (isinstance(description, NamedModule) and titles.renames(description.class_name)):
        return description
    if layers := description.title_layers:
        return NamedModule(
            titles.joined(layers),
            kind=description.kind,
            is_layer=description.is_layer,
            settings=description.settings,
        )
    if not isinstance(description, NamedModule | Group) or not description.repeats:
        return description
    blocks = description.repeats[0]
    if not blocks.is_all or not isinstance(blocks.part, str):
        return description
    if blocks.title_layers and not titles.renames(blocks.part):
        return replace(description, repeats=[blocks._replace(part=titles.joined(blocks.title_layers))])
    if isinstance(description, NamedModule) and _CONTAINER.search(description.class_name):
        return Series(NamedModule(blocks.part), blocks.parts, blocks.order, is_layer=False)
    return description
