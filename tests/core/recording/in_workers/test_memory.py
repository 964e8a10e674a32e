"""The bytes that a graph keeps for backward."""

import pytest

from gradviz_core.graph.model import Storage

ACTIVATION, WEIGHT = Storage(32 * 8 * 4), Storage(8 * 8 * 4, True)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("views", [Storage(400)]),
        ("shared", [Storage(8, True)]),
        ("no checkpoint", [WEIGHT] * 2 + [ACTIVATION] * 3),
        ("reentrant", [ACTIVATION]),
        ("checkpoint", [ACTIVATION]),
        ("packed", [Storage(8)]),
        ("meta", [Storage(4 * 512 * 4)]),
    ],
)
def test_memory(graphs, case, expected):
    graph = graphs(case)
    assert sorted(graph.storages, key=lambda storage: storage.size) == expected
    assert {edge.storage for edge in graph.edges} - {None} == set(range(len(expected)))
