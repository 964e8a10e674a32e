"""A folded graph, with what the options made of it."""

from collections.abc import Set

from msgspec import Struct

from .folded import Folded


class Marked(Struct, frozen=True):
    """What ``highlight`` matched."""

    nodes: Set[int] = frozenset()
    calls: Set[int] = frozenset()


class Choice(Struct, frozen=True):
    folded: Folded
    marked: Marked = Marked()
    focus: str = ""  # in words
    inferred: bool = False  # the modules come from the names of parameters

    def marked_nodes(self, *, outlined: bool) -> set[int]:
        """A marked module that has no outline to show it passes the mark to what it holds."""
        calls = set(self.marked.calls).difference(*(o.calls for o in self.folded.outlines if outlined))
        if not calls:
            return set(self.marked.nodes)
        for index, call in enumerate(self.folded.calls or ()):
            if call.caller in calls:
                calls.add(index)
        return {i for i, node in enumerate(self.folded.full.nodes) if node.call in calls}.union(
            self.marked.nodes
        )
