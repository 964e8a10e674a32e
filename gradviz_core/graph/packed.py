"""A graph as its stored text. A build that finds the picture in the cache never has to unpack it."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..hashing import hash_bytes

if TYPE_CHECKING:
    from .model import Graph


class PackedGraph:
    def __init__(self, text: str) -> None:
        """Hold the text as it is. It is checked only when it is unpacked."""
        self.text = text

    @classmethod
    def of_data(cls, data: Any) -> "PackedGraph":
        # Sorted, so that a cache entry that a formatter has rewritten gives the same text again.
        return cls(json.dumps(data, separators=(",", ":"), sort_keys=True, check_circular=False))

    @classmethod
    def of(cls, graph: "Graph") -> "PackedGraph":
        from . import serialize

        text = serialize.quickly_packed(graph)
        return cls(text) if text else cls.of_data(serialize.to_data(graph))

    @cached_property
    def digest(self) -> str:
        return hash_bytes(self.text.encode())

    def unpack(self) -> "Graph":
        """Give the graph, which is built anew each time.

        Kept unpacked, a site's graphs would take ten times the memory.
        """
        from . import serialize

        return serialize.loads(self.text)
