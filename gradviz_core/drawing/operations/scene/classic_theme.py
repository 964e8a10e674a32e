"""torchviz's nodes, edges and labels, one for one."""

from collections import defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Graph, Node, state_text
from ...scene.parts import Box, Label, Scene, SceneEdge, shape_text, truncated
from ...scene.wording import MARKS


def classic_scene(graph: Graph, options: Options, *, exact: bool = False) -> Scene:
    """``exact`` leaves out our remarks, such as "no graph", and turns undirected edges torchviz's way."""
    # torchviz always shows what a custom Function saved.
    saves = [
        edge
        for edge in graph.edges
        if edge.kind == "saved" and (options.show_saved or "custom" in graph.nodes[edge.head].marks)
    ]
    inputs: dict[int, list[Edge]] = defaultdict(list)  # by tensor
    for edge in saves:
        if not edge.own:
            inputs[edge.tail].append(edge)
    used = {edge.tail for edge in graph.edges if edge.kind == "flow"}
    joined = {end for edge in graph.edges if edge.kind != "saved" for end in (edge.tail, edge.head)}

    boxes: list[Box] = []
    position: dict[int, int] = {}
    for index, node in enumerate(graph.nodes):
        if node.kind == "saved" and index not in inputs and index not in joined:
            continue
        if node.kind == "op":
            box = Box("op", _operation_labels(node, options))
        elif "output" in node.marks and index not in used:
            box = _tensor(replace(node, kind="output"), inputs[index], graph)
        else:
            box = _tensor(node, inputs[index], graph)
        remarks = [Label(MARKS[mark], "detail") for mark in node.marks if not exact and mark in MARKS]
        position[index] = len(boxes)
        boxes.append(
            replace(
                box,
                labels=(*box.labels, *remarks),
                node=index,
            )
        )

    edges = [SceneEdge(position[e.tail], position[e.head], e.kind) for e in graph.edges if e.kind != "saved"]
    for edge in saves:
        # An operation keeps its own result as a second tensor on the same storage, and torchviz draws that.
        if edge.own:
            boxes.append(_tensor(Node("saved", shape=graph.nodes[edge.tail].shape), [edge], graph))
        ends = position[edge.head], len(boxes) - 1 if edge.own else position[edge.tail]
        if exact:
            from_tensor = "custom" in graph.nodes[edge.head].marks
        else:  # a line down to a leaf would close a cycle, and Graphviz might turn the flow round instead
            from_tensor = not edge.own and graph.nodes[edge.tail].kind != "saved"
        tail, head = reversed(ends) if from_tensor else ends
        edges.append(SceneEdge(tail, head, "saved"))
    return Scene(tuple(boxes), tuple(edges), classic=True, is_unfolded=True)


def _operation_labels(node: Node, options: Options) -> tuple[Label, ...]:
    lines = [Label(node.name, "plain")]
    if options.show_attrs and node.attrs:
        keys = max(len(key) for key, _ in node.attrs)
        values = min(max(len(value) for _, value in node.attrs), max(options.max_attr_chars, 3))
        lines.append(Label("-" * max(keys + values + 2, len(node.name)), "detail"))
        lines += [
            Label(f"{k.ljust(keys)}: {truncated(v, values).rjust(values)}", "detail") for k, v in node.attrs
        ]
    return tuple(lines)


def _tensor(node: Node, saves: list[Edge], graph: Graph) -> Box:
    name = node.name
    if node.kind == "saved" and saves and "custom" not in graph.nodes[saves[-1].head].marks:
        name = saves[-1].slot
    shape = "" if node.shape is None else shape_text(node.shape, classic=True)
    notes = dict.fromkeys(state_text(edge.state, node.kind) for edge in saves if edge.state != "kept")
    return Box(node.kind, (Label(name, "plain"), Label(shape, "detail"), *(Label(n, "note") for n in notes)))
