"""The rules of truth for what a closed box says of its blocks by way of open ones.

Each takes the figure, and the match of each of its parts. The overview's is the first.
"""

import re
from collections import Counter

from truth.block_rules import skip_in
from truth.boxes import has_end
from truth.figure_rules import calls_of
from truth.matching import TRANSPOSES
from truth.reader import ARROW, SHAPE, SOME, TIMES, members

BUT = r"(?:,? without (.+?))?(?:,? with (.+))?"


def _parts_of(match, call):
    """Give how often a call has each class, operation and name, however deep."""
    inside = [inner for inner in match.live_calls if call in match.around(inner.caller)]
    parts = Counter(op.name for op in match.within(call) if op.is_live and not match.may_be_left_out(op))
    # A count is of those that the block holds itself, or in a bare container.
    holders = (
        (
            inner.kind,
            next(own for own in match.around(inner.caller) if own.kind != "Sequential" or own is call),
        )
        for inner in inside
    )
    parts.update(("own", kind) for kind, holder in holders if holder is call)
    for inner in inside:
        parts.update(
            {inner.kind, *(path.removeprefix(f"{own}.") for path in inner.paths for own in call.paths)}
        )
    parts["index"] = parts["getitem"]
    parts["shuffle"] = sum(op.name in TRANSPOSES for op in match.within(call) if op.is_live)
    parts["skip"] = int(skip_in(match, call) is not None)
    parts["inputs"] = len({value for op in match.within(call) for value in op.inputs if _enters(call, value)})
    return parts


def _enters(call, value):
    return value.is_float and not value.weight and not value.is_buffer and (value.maker or -1) < call.start


def _layers_of(match, call):
    return Counter(
        inner.kind for inner in match.live_calls if call in match.around(inner.caller) and inner.size
    )


def _open_blocks(figure, whole, match, name):
    """Give the calls that an inset's letter or an outline's path may stand for."""
    if inset := next((inset for inset in figure.insets if inset.letter == name), None):
        return calls_of(whole, inset)[-1:]
    ends = members(name.removeprefix("…"))
    boxed = (call for calls in match.calls.values() for call in calls)
    opened = {path for call in boxed for outer in match.around(call.caller) for path in outer.paths}
    return [
        call for call in whole.live_calls if has_end(call, ends[-1]) and not opened.isdisjoint(call.paths)
    ]


def _blocks_in(whole, calls, kind):
    """Give the whole run's calls of a class that are among those of a box, or in them."""
    paths = {path for call in calls for path in call.paths}
    of_class = (call for call in whole.live_calls if call.kind == kind)
    return [
        call for call in of_class if any(paths & set(own.paths) for own in (call, *whole.around(call.caller)))
    ]


def _strides(match, call):
    inside = (inner for inner in match.live_calls if inner is call or call in match.around(inner.caller))
    strides = (inner.settings.get("stride") or 1 for inner in inside)
    return {size for stride in strides for size in (stride if isinstance(stride, tuple) else [stride])} - {1}


def _are_those(which, places, count):
    """Say whether some words point at just these of a row of blocks."""
    if which.isdigit():
        return len(places) == int(which)
    return places in _meant(which, count)


def _meant(which, count):
    ends = {"the first": [[0]], "the last": [[count - 1]]}
    return ends.get(which, [list(range(start, count, 2)) for start in (0, 1)])


def _differences_hold(whole, box, block, other, lacking, having):
    own, usual = _parts_of(whole, block), _parts_of(whole, other)
    for part in re.split(", | and ", lacking) if lacking else ():
        yield usual[part] > own[part], f"{box} has {part}"
    for name, *shapes in re.findall(rf"(\w+) ({SHAPE.pattern}) {ARROW} ({SHAPE.pattern})", having or ""):
        first = next(call for call in whole.live_calls if call.kind == name and block.start <= call.start)
        real = [first.inputs[0].shape, whole.within(first)[-1].results[0].shape]
        yield shapes == list(map(str, real)), f"the {name} of {box} takes and gives {real}"
    having = re.sub(rf" ({SHAPE.pattern}) {ARROW} ({SHAPE.pattern})", "", having or "")
    for item in re.split(", | and ", having) if having else ():
        if stride := re.fullmatch("stride ([0-9]+)", item):
            strides = [_strides(whole, call) for call in (block, other)]
            yield strides == [{int(stride[1])}, set()], f"{box} has the strides {strides[0]}"
            continue
        count, part, replaced = re.fullmatch(r"(?:([0-9]+) )?(\S+)(?: in place of (\S+))?", item).groups()
        if count:
            part = part if part == "inputs" else ("own", part)
            yield own[part] == int(count) != usual[part], f"{box} has {own[part]} {part}"
        elif replaced:
            is_gone = any(own[key] < usual[key] for key in (replaced, ("own", replaced)))
            yield own[part] > 0 and is_gone, f"{box} has {replaced}"
        else:
            yield own[part] > usual[part], f"{box} has no more {part}"
    if not lacking and not having:
        yield _layers_of(whole, block).keys() == _layers_of(whole, other).keys(), f"{box} differs"


def a_block_differs_as_it_says(figure, matches):
    whole = matches[0]
    for match in matches:
        for box, calls in match.calls.items():
            text = box.rows().strip()
            for kind, word in match.renamed.items():
                text = re.sub(rf"\b{re.escape(word)}\b", kind, text)
            if calls and (said := re.fullmatch(rf"like (\S+?){BUT}", text)):
                others = _open_blocks(figure, whole, match, said[1])
                pairs = [(own, other) for other in others for own in _blocks_in(whole, calls, other.kind)]
                pairs.sort(key=lambda pair: pair[0].end - pair[0].start)  # A container may hold others.
                yield bool(pairs), f"{box} holds nothing of that class"
                # A short path may also be the end of that of an open module with a longer name.
                outermost = (pair for pair in pairs if pair[0] is pairs[-1][0])
                tries = [list(_differences_hold(whole, box, *pair, *said.groups()[1:])) for pair in outermost]
                yield from min(tries, key=lambda tried: sum(not holds for holds, _ in tried), default=())
            elif calls and figure.letters[box] and re.match(rf"{SOME} with", text):
                (other,) = _open_blocks(figure, whole, match, figure.letters[box][0])
                for said in (re.fullmatch(rf"({SOME}){BUT}", part) for part in text.split("; ")):
                    yield _some_differ(whole, box, _rows_of(whole, box, calls, other.kind), other, said)


def _rows_of(whole, box, calls, kind):
    """Give the blocks of each instance of a box, as far as those can be told apart."""
    text = box.text("heading", "setting")
    count = re.search(rf"{TIMES}([0-9]+) each", text) or re.search(rf"{TIMES}([0-9]+)", text)
    blocks = _blocks_in(whole, calls, kind)
    length = int(count[1]) if count else len(_blocks_in(whole, calls[:1], kind))
    return [blocks[at : at + length] for at in range(0, len(blocks), length)]


def _some_differ(whole, box, rows, other, said):
    def differs(block):
        return all(holds for holds, _ in _differences_hold(whole, box, block, other, *said.groups()[1:]))

    places = [[at for at, block in enumerate(row) if differs(block)] for row in rows]
    is_right = any(_are_those(said[1], own, len(row)) for own, row in zip(places, rows, strict=True))
    return is_right, f"of {box}, those at {places[0]} are so"


def _ran(match, call):
    """Give a call's classes and operations, with how many tensors each takes, and without their sizes."""
    operations = [(op.name, len(op.inputs), op.is_causal) for op in match.within(call) if op.is_live]
    return _layers_of(match, call), operations


def _may_be_those(which, places, count):
    """Say whether the blocks that some words point at are among these."""
    if which.isdigit():
        return len(places) >= int(which)
    return any(set(own) <= set(places) for own in _meant(which, count))


def a_stage_has_the_designs_that_it_says(figure, matches):
    whole = matches[0]

    def are_like(calls, letter):
        (other,) = _open_blocks(figure, whole, whole, letter)
        usual = _layers_of(whole, other)
        return [_layers_of(whole, block) == usual for block in _blocks_in(whole, calls, other.kind)]

    for box, calls in (item for match in matches for item in match.calls.items() if item[1]):
        text = box.rows()
        if (odd := re.match(rf"({SOME}) differs?\b", text)) and figure.letters[box]:
            (other,) = _open_blocks(figure, whole, whole, figure.letters[box][0])
            rows = _rows_of(whole, box, calls, other.kind)
            places = (
                [at for at, own in enumerate(row) if _ran(whole, own) != _ran(whole, other)] for row in rows
            )
            is_right = any(_may_be_those(odd[1], own, len(rows[0])) for own in places)
            yield is_right, f"other blocks of {box} differ"
        if first := re.search(r"first ([A-Z])\b", text):
            yield are_like(calls, first[1])[0], f"the first of {box} is another"
        if then := re.search(r"then ([A-Z])\b", text):
            yield all(are_like(calls[:1], then[1])[1:]), f"the others of {box} are not all {then[1]}"
        for count, letter in re.findall(r"([0-9]+) (?:is|are) ([A-Z])\b", text):
            yield sum(are_like(calls, letter)) >= int(count), f"fewer of {box} are {letter}"


RULES = [a_block_differs_as_it_says, a_stage_has_the_designs_that_it_says]
