import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gradviz_core.config.options import Options
from gradviz_core.drawing.comparison.of_nodes import of_nodes
from gradviz_core.graph.alignment import Element
from gradviz_core.graph.differences import differences
from gradviz_core.graph.traits import Traits
from gradviz_core.recording.capture.in_process import graph_of

LEAVES = {name: torch.ones(2, requires_grad=True) for name in ("", "w", "v")}
LABELS = st.sampled_from(["sin", "sin", "exp"])  # few, so that neighbours are often alike


@st.composite
def computations(draw):
    """Every element leads to the last."""
    elements = [
        Element("", (), name)
        for name in draw(st.lists(st.sampled_from(["", "w", "v"]), min_size=1, max_size=3, unique=True))
    ]
    for _ in range(draw(st.integers(1, 14))):
        inputs = tuple(draw(st.lists(st.integers(0, len(elements) - 1), min_size=1, max_size=2)))
        elements.append(Element(draw(LABELS) if len(inputs) == 1 else "mul", inputs))
    used = {source for element in elements for source in element.inputs}
    return [*elements, Element("stack", tuple(at for at in range(len(elements)) if at not in used))]


def compare(*sides):
    return differences(sides, [[Traits()] * len(side) for side in sides])


def run(elements, leaves):
    """In torch. Gives the elements of its autograd graph."""
    functions = {"sin": torch.sin, "exp": torch.exp, "new": torch.cos, "mul": torch.mul}
    values = []
    for element in elements:
        inputs = [values[source] for source in element.inputs]
        if element.operation == "stack":
            values.append(torch.stack(inputs))
        else:
            values.append(
                functions[element.operation](*inputs) if element.operation else leaves[element.path]
            )
    graph = graph_of(values[-1], {name: leaves[name] for name in "wv"}, False)
    return of_nodes(graph, graph, Options())


def reordered(elements, random):
    """The same computation, run in another order."""
    order = []
    while len(order) < len(elements):
        order.append(
            random.choice(
                [
                    at
                    for at, element in enumerate(elements)
                    if at not in order and set(element.inputs) <= set(order)
                ]
            )
        )
    return [elements[at]._replace(inputs=tuple(map(order.index, elements[at].inputs))) for at in order]


def shape_of(elements, without=None):
    """As nested tuples. What took the element that is left out takes its input."""
    found = []
    for at, element in enumerate(elements):
        inputs = tuple(found[source] for source in element.inputs)
        found.append(inputs[0] if at == without else hash((element.operation, element.path, inputs)))
    return found[-1]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(computations(), st.randoms(use_true_random=False))
def test_equal_computations_have_no_difference(elements, random):
    for found in compare(elements, reordered(elements, random), elements):
        assert (found.only, found.changed, found.edges) == (set(), {}, {})
    sides = run(elements, LEAVES), run(reordered(elements, random), LEAVES)
    for found in differences([side.elements for side in sides], [side.traits for side in sides]):
        assert (found.only, found.changed, found.edges) == (set(), {}, {})


@settings(max_examples=250, derandomize=True, deadline=None)
@given(computations(), LABELS | st.just("new"), st.data())
def test_an_inserted_step_is_the_only_one_marked(elements, label, data):
    after = data.draw(st.integers(0, len(elements) - 2))
    uses = [
        (at, place)
        for at, element in enumerate(elements)
        for place, source in enumerate(element.inputs)
        if source == after
    ]
    moved = data.draw(st.sets(st.sampled_from(uses), min_size=1))
    longer = [
        element._replace(
            inputs=tuple(s + (s > after or (at, place) in moved) for place, s in enumerate(element.inputs))
        )
        for at, element in enumerate(elements)
    ]
    longer.insert(after + 1, Element(label, (after,)))

    for plain, other in (compare(elements, longer), compare(longer, elements)[::-1]):
        assert (plain.only, plain.edges, other.edges) == (set(), {}, {})
        (marked,) = other.only
        # In a run of equal elements, any one of them is the inserted one.
        assert marked == after + 1 or (label != "new" and shape_of(longer, marked) == shape_of(elements))

    before, after = run(elements, LEAVES), run(longer, LEAVES)
    plain, other = differences([before.elements, after.elements], [before.traits, after.traits])
    assert (plain.only, plain.edges, other.edges) == (set(), {}, {})
    assert [after.elements[at].operation for at in other.only] == [
        f"{label.replace('new', 'cos').title()}Backward0"
    ]


def test_what_lies_between_two_changes_is_not_marked():
    def chain(*labels):
        return [Element("", (), "x"), *(Element(label, (at,)) for at, label in enumerate(labels))]

    one, other = compare(chain("a", "b", "c", "d", "e"), chain("a", "new", "b", "c", "d", "more", "e"))
    assert (one.only, other.only) == (set(), {2, 6})


def test_a_step_that_two_of_three_have_is_the_same_in_both():
    short, long = (
        [Element(""), Element("sum", (0,))],
        [Element(""), Element("sin", (0,)), Element("sum", (1,))],
    )
    first, second, third = compare(short, long, long)
    assert (first.only, second.only, third.only) == (set(), {1}, {1})
    assert second.keys == third.keys
