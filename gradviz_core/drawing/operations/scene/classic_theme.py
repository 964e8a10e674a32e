"""torchviz's nodes, edges and labels, one for one."""

from collections import defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Graph, Node
from ...scene.dims import size_names
from ...scene.labels import Label
from ...scene.number_format import shape_text
from ...scene.parts import Box, Scene, SceneEdge
from ...scene.wording import MARKS, state_text, truncated


def classic_scene(graph: Graph, options: Options, *, exact: bool = False) -> Scene:
    """Give torchviz's scene. ``exact`` leaves out our remarks, and turns undirected edges torchviz's way."""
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
            box = Box("op", _operation_labels(node, options), title_name=node.name)
        elif "output" in node.marks and index not in used:
            box = _tensor(replace(node, kind="output"), inputs[index], graph, options)
        else:
            box = _tensor(node, inputs[index], graph, options)
        remarks = [] if exact else [Label(MARKS[mark], "detail") for mark in node.marks if mark in MARKS]
        position[index] = len(boxes)
        boxes.append(
            replace(box, labels=(*box.labels, *remarks), node=index, is_detached="detached" in node.marks)
        )

    edges = [
        SceneEdge(position[edge.tail], position[edge.head], edge.kind)
        for edge in graph.edges
        if edge.kind != "saved"
    ]
    for edge in saves:
        # An operation keeps its own result as a second tensor on the same storage, and torchviz draws that.
        if edge.own:
            boxes.append(_tensor(Node("saved", shape=graph.nodes[edge.tail].shape), [edge], graph, options))
        operation, tensor = position[edge.head], len(boxes) - 1 if edge.own else position[edge.tail]
        if exact:
            is_from_tensor = "custom" in graph.nodes[edge.head].marks
        else:  # an edge down to a leaf would close a cycle, and Graphviz might turn the flow round instead
            is_from_tensor = not edge.own and graph.nodes[edge.tail].kind != "saved"
        tail, head = (tensor, operation) if is_from_tensor else (operation, tensor)
        edges.append(SceneEdge(tail, head, "saved"))
    return Scene(tuple(boxes), tuple(edges), classic=True, is_unfolded=True)


def _operation_labels(node: Node, options: Options) -> tuple[Label, ...]:
    labels = [Label(node.name, "plain")]
    if options.show_attrs and node.attrs:
        keys = max(len(key) for key, _ in node.attrs)
        values = min(max(len(value) for _, value in node.attrs), max(options.max_attr_chars, 3))
        labels.append(Label("-" * max(keys + values + 2, len(node.name)), "detail"))
        for key, value in node.attrs:
            labels.append(Label(f"{key.ljust(keys)}: {truncated(value, values).rjust(values)}", "detail"))
    return tuple(labels)


def _tensor(node: Node, saves: list[Edge], graph: Graph, options: Options) -> Box:
    name = node.name
    if node.kind == "saved" and saves and "custom" not in graph.nodes[saves[-1].head].marks:
        name = saves[-1].slot
    names, shape = size_names(options.dims), ""
    if node.shape is not None and options.show_shapes:
        shape = shape_text(tuple(names.get(size, size) for size in node.shape), classic=True)
    notes = dict.fromkeys(state_text(edge.state, node.kind) for edge in saves if edge.state != "kept")
    labels = Label(name, "plain"), Label(shape, "detail"), *(Label(note, "note") for note in notes)
    return Box(node.kind, labels, title_name=name, variables=(name,))
