import sys
from contextlib import closing

import pytest

from gradviz_core.drawing.layout.dot.graphviz_client import GraphvizClient
from gradviz_core.drawing.layout.errors import LayoutError


def test_a_layout_does_not_depend_on_those_before_it():
    sources = [
        "digraph { rankdir=LR newrank=true subgraph cluster0 { a b } a -> b -> c a -> c [label=x] }",
        "digraph { splines=line nslimit=2 mclimit=0.2 a -> {b c d} -> e }",
        "digraph { a -> {b c} -> d a -> d }",
    ]
    with closing(GraphvizClient()) as one, closing(GraphvizClient()) as other:
        forwards = [one.render(source, "json0", 300) for source in sources]
        assert forwards[::-1] == [other.render(source, "json0", 300) for source in sources[::-1]]


def test_only_small_layouts_are_remembered(tmp_path):
    dot = tmp_path / "dot"
    dot.write_text(f"#!{sys.executable}\nimport os\nprint(os.urandom(8).hex())")
    dot.chmod(0o755)
    with closing(GraphvizClient(str(dot))) as client:
        assert client.layout("a", 300) == client.layout("a", 300) != client.layout("b", 300)
        assert client.layout("a" * 9000, 300) != client.layout("a" * 9000, 300)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there the wheel takes libraries from the system.")
def test_a_system_library_that_does_not_load_is_named_with_its_cure(tmp_path, monkeypatch):
    (tmp_path / "libgobject-2.0.so.0").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with closing(GraphvizClient()) as client, pytest.raises(LayoutError, match=r"(?s)apt-get.*libgobject"):
        client.layout("digraph { a }", 300)
