"""The nodes that drawing adds to a graph."""

from ...graph.model import Node


class Stub(Node, frozen=True):
    """Stands for what lies outside an excerpt."""
