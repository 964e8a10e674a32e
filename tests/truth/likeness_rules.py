"""The rules of truth for what a closed box says of its blocks by way of open ones.

Each takes the figure, and the match of each of its parts. The overview's is the first.
"""

import re
from collections import Counter

from truth.block_rules import skip_in
from truth.boxes import has_end
from truth.figure_rules import calls_of
from truth.matching import TRANSPOSES
from truth.reader import members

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


def _differences_hold(whole, box, block, other, lacking, having):
    own, usual = _parts_of(whole, block), _parts_of(whole, other)
    for part in re.split(", | and ", lacking) if lacking else ():
        yield usual[part] > own[part], f"{box} has {part}"
    for item in re.split(", | and ", having) if having else ():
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
            elif calls and figure.letters[box] and (said := re.fullmatch(rf"the first{BUT}", text)):
                (other,) = _open_blocks(figure, whole, match, figure.letters[box][0])
                first = _blocks_in(whole, calls, other.kind)[0]
                yield from _differences_hold(whole, box, first, other, *said.groups())


def a_stage_has_the_designs_that_it_says(figure, matches):
    whole = matches[0]

    def are_like(calls, letter):
        (other,) = _open_blocks(figure, whole, whole, letter)
        usual = _layers_of(whole, other)
        return [_layers_of(whole, block) == usual for block in _blocks_in(whole, calls, other.kind)]

    for box, calls in (item for match in matches for item in match.calls.items() if item[1]):
        text = box.rows()
        if first := re.search(r"first (?:is )?([A-Z])\b", text):
            yield are_like(calls, first[1])[0], f"the first of {box} is another"
        if then := re.search(r"then ([A-Z])\b", text):
            yield all(are_like(calls[:1], then[1])[1:]), f"the others of {box} are not all {then[1]}"
        for count, letter in re.findall(r"([0-9]+) (?:is|are) ([A-Z])\b", text):
            yield sum(are_like(calls, letter)) >= int(count), f"fewer of {box} are {letter}"


RULES = [a_block_differs_as_it_says, a_stage_has_the_designs_that_it_says]
