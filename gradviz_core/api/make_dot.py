"""``make_dot()``, which gives what torchviz's gives."""

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import graphviz

from ..config.options import Options
from ..drawing.about import gap_warning
from ..drawing.layout.dot.graphviz_client import GraphvizClient
from ..drawing.operations.scene.classic_theme import classic_scene
from ..torchviz.reader import COLOURS

_NODE_LOOK = {
    "style": "filled",
    "shape": "box",
    "align": "left",
    "fontsize": "10",
    "ranksep": "0.1",
    "height": "0.2",
    "fontname": "monospace",
}
_EDGE_LOOKS = {"flow": {}, "saved": {"dir": "none"}, "view": {"style": "dotted"}}
_LAYOUT_SECONDS = 24 * 3600  # torchviz waits for ever, and Ctrl-C works


def _embedded(engine: str, format_: str, source: str, options: Mapping[str, Any]) -> bytes:
    target = ":".join(filter(None, [format_, options.get("renderer"), options.get("formatter")]))
    if flag := options.get("neato_no_op"):
        engine = f"nop{int(flag)}"
    with closing(GraphvizClient()) as gateway:
        return gateway.render(source, target, _LAYOUT_SECONDS, engine)


class Digraph(graphviz.Digraph):  # type: ignore[misc]
    """A ``graphviz.Digraph`` that renders with the embedded Graphviz.

    ``pipe``, ``render``, ``view`` and notebook display all reach ``dot`` through these three methods.
    """

    def _pipe_lines(self, engine: str, format_: str, lines: Iterable[str], **options: Any) -> bytes:
        return _embedded(engine, format_, "".join(lines), options)

    def _pipe_lines_string(self, engine: str, format_: str, lines: Iterable[str], **options: Any) -> str:
        return self._pipe_lines(engine, format_, lines, **options).decode(options["encoding"])

    def _render(self, engine: str, format_: str, filepath: str, **options: Any) -> str:
        endings = filter(None, [options.get("formatter"), options.get("renderer"), format_])
        outfile = Path(options.get("outfile") or ".".join([os.fspath(filepath), *endings]))
        if options.get("raise_if_result_exists") and outfile.exists():
            raise graphviz.FileExistsError(f"output file exists: {os.fspath(outfile)!r}")
        data = _embedded(engine, format_, Path(filepath).read_text(self.encoding), options)
        outfile.parent.mkdir(parents=True, exist_ok=True)
        outfile.write_bytes(data)
        return os.fspath(outfile)


def make_dot(
    var: object,
    params: Mapping[str, Any] | None = None,
    show_attrs: bool = False,
    show_saved: bool = False,
    max_attr_chars: int = 50,
) -> graphviz.Digraph:
    """Give the graph of ``var`` as a ``graphviz.Digraph``, with torchviz's nodes, labels and colours.

    ``params`` maps names to tensors, as ``dict(model.named_parameters())`` does.
    """
    from ..recording.capture.in_process import torchviz_graph_of

    options = Options(
        show_attrs=show_attrs, show_saved=show_saved, max_attr_chars=max_attr_chars, theme="classic"
    )
    graph, tensor_ids = torchviz_graph_of(var, params or {})
    if warning := gap_warning(graph, options):
        warnings.warn(warning, stacklevel=2)
    scene = classic_scene(graph, options, exact=True)

    dot = Digraph(node_attr=_NODE_LOOK)
    # Scripts restyle a tensor's box through str(id(tensor)), which is torchviz's name for it.
    names = [str(tensor_ids.get(box.node, index)) for index, box in enumerate(scene.boxes)]
    for name, box in zip(names, scene.boxes, strict=True):
        is_op = box.kind == "op"
        # "&" would begin an entity.
        label = ("\n" if is_op else "\n ").join(part.text.replace("&", "&amp;") for part in box.labels)
        dot.node(
            name,
            graphviz.escape(label),
            **({} if box.kind in ("op", "module") else {"fillcolor": COLOURS[box.kind]}),
        )
    for edge in scene.edges:
        dot.edge(names[edge.tail], names[edge.head], **_EDGE_LOOKS[edge.kind])
    inches = max(12, len(dot.body) * 0.15)
    dot.graph_attr["size"] = f"{inches},{inches}"
    return dot
