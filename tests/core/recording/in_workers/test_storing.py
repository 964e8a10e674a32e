"""What of a recording goes into the cache, and under which address."""

import json

import pytest

from batches import block
from gradviz_core.blocks.context import plan
from gradviz_core.config.settings import read_settings
from gradviz_core.graph import serialize
from recordings import ALL


def test_values_and_gradients_are_recorded_only_if_asked_for(graphs):
    graph = graphs("nothing asked")
    assert (graph.recorded, graph.backward) == (("flags", "memory"), "")
    assert not any(node.values or node.grad or node.kind == "input" for node in graph.nodes)


def test_what_is_stored_is_plain(results, tmp_path_factory):
    for result in results.values():
        stored = serialize.dumps(result.graph)
        json.loads(stored, parse_constant=pytest.fail)
        assert serialize.loads(stored) == result.graph
        assert str(tmp_path_factory.getbasetemp()) not in stored


def test_the_address_takes_in_what_any_block_asks_for(tmp_path):
    def address(first, second):
        blocks = [block(tmp_path, "1", context=True, **options) for options in (first, second)]
        return plan(list(enumerate(blocks)), read_settings({}, tmp_path, tmp_path))[0][0].address

    assert address({}, {}) == address({"show_flags": True}, {"show_memory": True, "show_grads": False})
    assert address({"show_grads": True}, {}) == address({}, {"show_grads": True})
    assert len({address({}, {}), address(ALL, {}), *(address({}, {name: True}) for name in ALL)}) == 5
