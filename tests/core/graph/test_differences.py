import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gradviz_core.drawing.comparison.steps import of_nodes
from gradviz_core.graph.alignment import Step
from gradviz_core.graph.differences import Traits, differences
from gradviz_core.recording.capture.in_process import graph_of

LEAVES = {name: torch.ones(2, requires_grad=True) for name in ("", "w", "v")}
LABELS = st.sampled_from(["sin", "sin", "exp"])  # few, so that neighbours are often alike


@st.composite
def computations(draw):
    """Every step leads to the last."""
    steps = [
        Step("", (), name)
        for name in draw(st.lists(st.sampled_from(["", "w", "v"]), min_size=1, max_size=3, unique=True))
    ]
    for _ in range(draw(st.integers(1, 14))):
        inputs = tuple(draw(st.lists(st.integers(0, len(steps) - 1), min_size=1, max_size=2)))
        steps.append(Step(draw(LABELS) if len(inputs) == 1 else "mul", inputs))
    used = {source for step in steps for source in step.inputs}
    return [*steps, Step("stack", tuple(at for at in range(len(steps)) if at not in used))]


def compare(*sides):
    return differences(sides, [[Traits()] * len(side) for side in sides])


def run(steps, leaves):
    """In torch. Gives the steps of its autograd graph."""
    functions = {"sin": torch.sin, "exp": torch.exp, "new": torch.cos, "mul": torch.mul}
    values = []
    for step in steps:
        inputs = [values[source] for source in step.inputs]
        if step.label == "stack":
            values.append(torch.stack(inputs))
        else:
            values.append(functions[step.label](*inputs) if step.label else leaves[step.path])
    return of_nodes(graph_of(values[-1], {name: leaves[name] for name in "wv"}, False))


def reordered(steps, random):
    """The same computation, run in another order."""
    order = []
    while len(order) < len(steps):
        order.append(
            random.choice(
                [at for at, step in enumerate(steps) if at not in order and set(step.inputs) <= set(order)]
            )
        )
    return [steps[at]._replace(inputs=tuple(map(order.index, steps[at].inputs))) for at in order]


def shape_of(steps, without=None):
    """As nested tuples. What took the step that is left out takes its input."""
    found = []
    for at, step in enumerate(steps):
        inputs = tuple(found[source] for source in step.inputs)
        found.append(inputs[0] if at == without else hash((step.label, step.path, inputs)))
    return found[-1]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(computations(), st.randoms(use_true_random=False))
def test_equal_computations_have_no_difference(steps, random):
    for found in compare(steps, reordered(steps, random), steps):
        assert (found.only, found.changed, found.edges) == (set(), {}, {})
    sides = run(steps, LEAVES), run(reordered(steps, random), LEAVES)
    for found in differences([side.steps for side in sides], [side.traits for side in sides]):
        assert (found.only, found.changed, found.edges) == (set(), {}, {})


@settings(max_examples=250, derandomize=True, deadline=None)
@given(computations(), LABELS | st.just("new"), st.data())
def test_an_inserted_step_is_the_only_one_marked(steps, label, data):
    after = data.draw(st.integers(0, len(steps) - 2))
    uses = [
        (at, place)
        for at, step in enumerate(steps)
        for place, source in enumerate(step.inputs)
        if source == after
    ]
    moved = data.draw(st.sets(st.sampled_from(uses), min_size=1))
    longer = [
        step._replace(
            inputs=tuple(s + (s > after or (at, place) in moved) for place, s in enumerate(step.inputs))
        )
        for at, step in enumerate(steps)
    ]
    longer.insert(after + 1, Step(label, (after,)))

    for plain, other in (compare(steps, longer), compare(longer, steps)[::-1]):
        assert (plain.only, plain.edges, other.edges) == (set(), {}, {})
        (marked,) = other.only
        # In a run of equal steps, any one of them is the inserted one.
        assert marked == after + 1 or (label != "new" and shape_of(longer, marked) == shape_of(steps))

    before, after = run(steps, LEAVES), run(longer, LEAVES)
    plain, other = differences([before.steps, after.steps], [before.traits, after.traits])
    assert (plain.only, plain.edges, other.edges) == (set(), {}, {})
    assert [after.steps[at].label for at in other.only] == [f"{label.replace('new', 'cos').title()}Backward0"]


def test_what_lies_between_two_changes_is_not_marked():
    def chain(*labels):
        return [Step("", (), "x"), *(Step(label, (at,)) for at, label in enumerate(labels))]

    one, other = compare(chain("a", "b", "c", "d", "e"), chain("a", "new", "b", "c", "d", "more", "e"))
    assert (one.only, other.only) == (set(), {2, 6})


def test_a_step_that_two_of_three_have_is_the_same_in_both():
    short, long = [Step(""), Step("sum", (0,))], [Step(""), Step("sin", (0,)), Step("sum", (1,))]
    first, second, third = compare(short, long, long)
    assert (first.only, second.only, third.only) == (set(), {1}, {1})
    assert second.keys == third.keys
