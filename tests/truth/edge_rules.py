"""The rules of truth for edges: their flows, shapes and dashes."""

import math
import re
from collections import defaultdict
from itertools import pairwise

from truth.matching import COPIES, PICKS, TRANSPOSES, VIEWS, WIDENS
from truth.reader import SHAPE, TIMES, fits

SIDES = rf"[0-9]+(?:{TIMES}[0-9]+)+"


def _is_dot(box):
    return "dot" in box.classes


def _tails(picture, box):
    """Give a box, or the boxes that lead to it if it is a dot."""
    return _past_dots(box, lambda dot: (line.tail for line in picture.into(dot)))


def _heads(picture, box):
    return _past_dots(box, lambda dot: (line.head for line in picture.out_of(dot)))


def _past_dots(box, neighbours):
    found = [box]
    for end in found:
        if _is_dot(end):
            found += (other for other in neighbours(end) if other not in found)
    return [end for end in found if not _is_dot(end)]


def _is_written_on(box, shape):
    written = SHAPE.findall(box.text())
    return not written or any(fits(text, shape) for text in written)


def flows_of(match, line):
    """Give the real flows that a line may stand for."""
    picture, flows = match.picture, []
    if "duplicate" in line.head.classes:
        heads = [other.head for other in picture.out_of(line.tail) if other.is_from_tag]
    else:
        heads = _heads(picture, line.head)
        if _is_dot(line.head) and _is_in_odd_repeat(line.head):  # The first step may begin elsewhere.
            heads += (box for box in picture.boxes if box.computes and line.head.outlines[-1] in box.outlines)
    tails = _tails(picture, line.tail)
    if _is_dot(line.tail):  # In a stack of layers, it also stands for what the step before gave.
        tails += (box for box in picture.boxes if box.computes and line.tail.outlines[-1] in box.outlines)
    for tail in tails:
        for head in heads:
            for flow in match.flows.get(
                (tail if tail.computes else None, head if head.computes else None), ()
            ):
                is_at_tail = tail.computes or _is_written_on(tail, flow.source.shape)
                if is_at_tail and (head.computes or _is_written_on(head, flow.target.shape)):
                    flows.append(flow)
    return flows


def each_edge_is_a_flow(match):
    for line in match.picture.lines:
        yield bool(flows_of(match, line)), f"nothing flows along {line}"


def each_flow_has_an_edge(match):
    picture = match.picture
    joined = {
        (tail, head)
        for line in picture.lines
        for tail in _tails(picture, line.tail)
        for head in _heads(picture, line.head)
    }
    fed_by_inputs = {head for tail, head in joined if not tail.computes}
    giving_outputs = {tail for tail, head in joined if not head.computes}
    arguments = {value for call in match.live_calls if call.caller is None for value in call.inputs}
    for (tail, head), flows in match.flows.items():
        for flow in flows:
            tails = match.owners.get(match.maker(flow.source), ()) if tail else [None]
            heads = match.owners.get(flow.user, ()) if head else [None]
            if (
                tail is head
                or any(map(match.owners.get, flow.between))
                or not _has_source(match, flow.source, arguments)
            ):
                continue
            maker = match.maker(flow.source)
            if tail and match.may_be_left_out(maker) and not match.is_sure_of(tail, maker):
                continue
            if head and match.may_be_left_out(flow.user) and not match.is_sure_of(head, flow.user):
                continue
            if tail is None:
                if (
                    flow.source in arguments
                    and flow.source.is_data
                    and not match.owners.get(match.maker(flow.source))
                ):
                    is_shown = any(box in fed_by_inputs or _is_in_odd_repeat(box) for box in heads)
                    yield is_shown, f"no edge brings the input {flow.source.shape} to {head}"
            elif head is None:
                yield not giving_outputs.isdisjoint(tails), f"no edge takes an output from {tail}"
            else:
                pairs = [(first, second) for first in tails for second in heads]
                is_shown = any(pair in joined or _needs_no_edge(picture, joined, *pair) for pair in pairs)
                # Indices that are made of an input alone are left out, so they come from that input.
                is_shown |= _is_of_inputs(match, flow.source) and not fed_by_inputs.isdisjoint(heads)
                is_shown |= _is_from_weights_box(match, flow.source, heads)
                yield is_shown, f"{tail} feeds {head}, and no edge says so"


def _has_source(match, value, arguments):
    """Say whether an input or a weight is behind a value. The rest are constants, which are left out."""
    pending, seen = [value], set()
    for value in pending:
        if value.weight or value.is_reached or value in arguments:
            return True
        if (operation := match.maker(value)) and operation not in seen:
            seen.add(operation)
            pending += operation.inputs
    return False


def _is_from_weights_box(match, value, heads):
    """Say whether a value is only a reshaped weight, and an edge brings it from that weight's own box."""
    while (maker := match.maker(value)) and len(maker.inputs) == 1 and match.may_be_left_out(maker):
        value = maker.inputs[0]
    lines = (line for head in heads for line in match.picture.into(head) if "leaf" in line.tail.classes)
    return bool(value.weight) and any(
        flow.source is value for line in lines for flow in flows_of(match, line)
    )


def _is_of_inputs(match, value):
    return not value.is_float and not _has_source(match, value, ())


def _is_in_odd_repeat(box):
    return any(re.search(r"differs?\b|sizes of", outline.text()) for outline in box.outlines)


def _needs_no_edge(picture, joined, tail, head):
    """Say whether a flow is inside a box, in a step that is not shown, or from one step to the next."""
    if tail is head:
        return True
    for outline in set(head.outlines) - set(tail.outlines):
        dots = (line.head for line in picture.out_of(tail) if _is_dot(line.head))
        if _is_in_odd_repeat(head) and any(outline in dot.outlines for dot in dots):
            return True
    for outline in set(tail.outlines) & set(head.outlines):
        if "stacked" in outline.classes:
            has_way_in = any(end is head and outline not in start.outlines for start, end in joined)
            has_way_in |= any(_is_dot(line.tail) for line in picture.into(head))
            has_way_out = any(start is tail and outline not in end.outlines for start, end in joined)
            if (has_way_in and has_way_out) or _is_in_odd_repeat(head):
                return True
    return False


def no_tensor_is_drawn_twice(match):
    picture, drawn = match.picture, {}
    has_two_roles, has_count = defaultdict(bool), defaultdict(bool)
    for line in picture.lines:
        if line.tail.computes and "duplicate" not in line.head.classes:
            for head in _heads(picture, line.head):
                if head.computes and head is not line.tail and set(line.tail.outlines) != set(head.outlines):
                    # One tensor may begin a repeat, and go to each of its steps as well.
                    has_two_roles[line.tail, head] |= _is_dot(line.head)
                    has_count[line.tail, head] |= bool(line.tensors)
                    drawn[line.tail, head] = drawn.get((line.tail, head), 0) + (line.tensors or 1)
    for (tail, head), count in drawn.items():
        real = len({flow.source for flow in match.flows.get((tail, head), ())})
        spare = has_two_roles[tail, head] and not has_count[tail, head]
        yield (
            count <= real + spare or not real,
            f"{count} tensors go from {tail} to {head}, and really {real}",
        )


def a_shape_is_what_the_tail_gave(match):
    for line in match.picture.lines:
        flows = flows_of(match, line)
        for written in _written_shapes(line) if flows else ():
            fitting = [flow for flow in flows if fits(written[0], flow.source.shape)]
            yield bool(fitting), f"{line}: its tail gave {flows[0].source.shape}"
            if fitting and not line.head.classes & {"duplicate", "dot"}:
                arrives = any(fits(written[-1], flow.target.shape) for flow in fitting)
                if not match.is_exact(line.head):  # A function may begin with reshapes of its own.
                    ways = (op.results[0].shape for flow in fitting for op in flow.between)
                    arrives |= len(written) > 1 and any(fits(written[-1], shape) for shape in ways)
                is_stated = len(written) == 1 and "output" in line.head.classes
                is_stated |= "\u2192 shapes differ" in " ".join(line.labels)
                is_stated |= len(written) == 1 and any(map(_makes_indices, fitting))
                yield arrives or is_stated, f"{line}: it arrives as {fitting[0].target.shape}"


def a_pyramid_has_its_scales(match):
    for line in match.picture.lines:
        if said := re.search(rf"tensors ({SIDES}) (?:to|and) ({SIDES})", " ".join(line.labels)):
            sides = sorted({flow.source.shape[2:] for flow in flows_of(match, line)}, key=math.prod)
            ends = tuple(TIMES.join(map(str, own)) for own in (sides[-1], sides[0])) if sides else ()
            if match.is_exact(line.tail):
                yield ends == said.groups() and len(sides) == line.tensors, f"{line} has the scales {sides}"
            else:  # A function's box may have been given more operations than it has.
                real = {TIMES.join(map(str, own)) for own in sides}
                yield real.issuperset(said.groups()), f"{line} has the scales {sides}"


def a_reshape_is_by_the_modules_that_it_names(match):
    for line in match.picture.lines:
        for said in (label.split(", ") for label in line.labels[1:]):
            if match.classes.isdisjoint(said):
                continue
            ways = (op for flow in flows_of(match, line) for op in flow.between if op.call is not None)
            real = {match.run.calls[op.call].kind for op in ways}
            yield real.issuperset(said), f"{line} passes {real}"


def _makes_indices(flow):
    """Say whether other indices were computed on the way, whose shape is no reshape of the first."""
    moves = TRANSPOSES | VIEWS | COPIES | WIDENS | PICKS
    return not flow.source.is_float and any(operation.name not in moves for operation in flow.between)


def _written_shapes(line):
    """Give the shapes on a line, with the two that an arrow joins together."""
    text = " ".join(line.labels)
    both = re.findall(rf"({SHAPE.pattern})(?: \u2192 ({SHAPE.pattern}))?", text)
    return [tuple(filter(None, pair)) for pair in both]


def no_shape_means_no_change(match):
    picture = match.picture
    for line in picture.lines:
        flows = flows_of(match, line)
        says_something = line.tensors or "shapes differ" in " ".join(line.labels) or _written_shapes(line)
        if not flows or says_something or line.is_from_tag or _is_dot(line.tail):
            continue
        is_bare_weight = not SHAPE.search(line.tail.text()) and all(flow.source.weight for flow in flows)
        if "formula" in line.head.classes and f"{line.tail.text('heading')}[" in line.head.text():
            continue  # The formula says which part it takes.
        if any(map(_makes_indices, flows)) or is_bare_weight:  # With no shape, there is none to keep.
            continue
        # Edges that fork share a label. So do those that meet, if that is the only label there.
        meeting = picture.into(line.head)
        is_one_label = len({tuple(other.labels) for other in meeting if other.labels}) == 1
        near = [*picture.out_of(line.tail), *(meeting if is_one_label else ())]
        sources = {flow.source for flow in flows}
        if any(
            other.tensors and sources == {flow.source for flow in flows_of(match, other)} for other in near
        ):
            continue
        said = [written for other in near for written in _written_shapes(other)]
        if any(
            fits(w[0], flow.source.shape) and fits(w[-1], flow.target.shape) for w in said for flow in flows
        ):
            continue
        kept = {flow.source.shape for flow in flows if flow.source.shape == flow.target.shape}
        if "duplicate" in line.head.classes or _is_dot(line.head):
            kept = {flow.source.shape for flow in flows}
        yield bool(kept), f"{line} hides a reshape from {flows[0].source.shape} to {flows[0].target.shape}"
        if kept and line.is_drawn and line.tail.computes and "output" not in line.head.classes:
            is_known = any(fits(written[0], shape) for written in said for shape in kept)
            if _is_dot(line.head) and line.head.outlines[-1] in line.tail.outlines:  # an arrow back
                ways_in = (other for other in picture.into(line.head) if other is not line)
                is_known |= any(flow.source.shape in kept for way in ways_in for flow in flows_of(match, way))
            yield is_known or bool(kept & _entering(match, line.tail)), f"{line} changed to {min(kept)}"


def _entering(match, box):
    """Give the shapes that all edges have in common that enter the stack of a box."""
    while len(lines := match.picture.into(box)) == 1 and not lines[0].is_drawn:
        box = lines[0].tail
    # The weight or buffer that a circle adds has no shape written on it.
    lines = [line for line in lines if "leaf" not in line.tail.classes or SHAPE.search(line.tail.text())]
    shapes = [{flow.target.shape for flow in flows_of(match, line)} for line in lines]
    return set.intersection(*shapes) if shapes else set()


def one_shape_does_not_stand_for_several_results(match):
    for box in match.operations:
        lines = [line for line in match.picture.out_of(box) if line.is_drawn and line.head.computes]
        if any(map(_written_shapes, lines)) and match.is_exact(box):
            for line in lines:
                if any(map(_makes_indices, flows_of(match, line))):
                    continue
                near = [other for other in lines if other.head is not line.head]
                near += (other for other in match.picture.into(line.head) if other.tail is not box)
                shapes = [written[0] for other in (line, *near) for written in _written_shapes(other)]
                is_said = any(
                    fits(text, flow.source.shape) for text in shapes for flow in flows_of(match, line)
                )
                is_exempt = line.is_from_tag or line.tensors or "differ" in " ".join(line.labels)
                yield is_said or bool(is_exempt), f"{line} has no shape, and another edge from there has"


def a_shuffle_has_a_box(match):
    for line in match.picture.lines:
        if flows := flows_of(match, line):
            yield not all(map(_is_shuffled, flows)), f"{line} hides a shuffle"


def _is_shuffled(flow):
    moves = [operation for operation in flow.between if operation.name in TRANSPOSES | VIEWS]
    turns = [at for at, operation in enumerate(moves) if operation.name in TRANSPOSES]
    if len(turns) != 1 or flow.source.shape != flow.target.shape or turns[0] in (0, len(moves) - 1):
        return False
    turned = moves[turns[0]]
    sizes = [[size for size in value.shape if size != 1] for value in (*turned.inputs, *turned.results)]
    return any(first != second for first, second in pairwise(sizes))


def dashed_means_that_no_gradient_crosses(match):
    for line in match.picture.lines:
        if not (flows := flows_of(match, line)):
            continue
        crossing = [flow.has_gradient for flow in flows]
        if not line.is_dashed and match.picture.says_inference:
            continue
        if not line.is_dashed:
            yield any(crossing), f"{line} is solid, and no gradient crosses it"
        else:
            is_exact = match.is_exact(line.tail) and match.is_exact(line.head)
            is_alone = sum(other.head is line.head for other in match.picture.out_of(line.tail)) == 1
            crosses = any(crossing) if is_exact and is_alone else all(crossing)
            yield not crosses, f"{line} is dashed, and a gradient crosses it"


def a_layer_takes_no_raw_integers(match):
    for (_, head), flows in match.flows.items():
        for flow in flows if head and match.is_exact(head) else ():
            is_data = re.fullmatch("linear|conv.*d", flow.user.name) and flow.target is flow.user.inputs[0]
            if is_data and not flow.source.is_float and flow.source.is_data:
                unboxed = (op for op in flow.between if not match.owners[op] and not op.results[0].is_data)
                computed = {op.name for op in unboxed if op.results[0].is_float}
                computed -= COPIES | TRANSPOSES | VIEWS | WIDENS
                yield not computed, f"{computed} make the input of {head}, and have no box"


RULES = [
    a_layer_takes_no_raw_integers,
    each_edge_is_a_flow,
    each_flow_has_an_edge,
    no_tensor_is_drawn_twice,
    a_shape_is_what_the_tail_gave,
    a_pyramid_has_its_scales,
    a_reshape_is_by_the_modules_that_it_names,
    no_shape_means_no_change,
    one_shape_does_not_stand_for_several_results,
    a_shuffle_has_a_box,
    dashed_means_that_no_gradient_crosses,
]
