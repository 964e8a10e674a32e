"""The rules of truth for the lists of what a closed box runs."""

import re
from itertools import pairwise

from truth.boxes import taken_weights, weights_of
from truth.reader import OTHERS, RELATED, TIMES
from truth.setting_rules import words_of
from truth.step_rules import Stretch

_LAYERS = r"[\w.]+(?:-\w+)*"
_ENTRY = re.compile(rf"(?:([0-9]+) )?(?:\(({_LAYERS}(?:, {_LAYERS})*)\)|({_LAYERS}))(?: {TIMES}([0-9]+))?")


def _row_of(box):
    row = box.rows().partition("holds ")[0].strip()
    return "" if RELATED.match(row) or row.startswith(OTHERS) else row


def listing_of(box):
    """Give the entries of a list that counts or joins its parts: their names, how often, and if in series."""
    is_plain = "stacked" not in box.classes
    for text in (_row_of(box), *(box.text(style) for style in ("setting", "heading") if is_plain)):
        text = re.sub(r"^[0-9]+\u2192[0-9]+, ", "", text)
        is_list = re.fullmatch(rf"(?:{_ENTRY.pattern}(?:, |$))+", text) and ", " in text
        is_counted = re.search(rf"{TIMES}[0-9]|(^|, )[0-9]+ [A-Z(]|\w-\w", text)
        # A title has only the classes of all that it holds, and another rule checks it.
        if is_list and is_counted and (text == _row_of(box) or not re.search(r"[123]d\b|\b[a-z]", text)):
            return [
                (re.split(", |-", group or name), int(before or after or 1), bool(after))
                for before, group, name, after in _ENTRY.findall(text)
            ]
    return []


def is_taken_as_it_is(match, box):
    """Say whether a box is hatched, and the blocks that it counts are most of what it runs."""
    kinds = set(re.findall(rf"(\w+) {TIMES}", box.text("heading", "setting")))
    shown = [op for op in match.operations[box] if not match.may_be_left_out(op)]
    inside = [op for op in shown if any(call.kind in kinds for call in match.around(op.call))]
    return "frozen" in box.classes and len(inside) > 0.8 * len(shown)


def minor_weights(match, box):
    """Give the weights that a summary need not name: a norm's, and small ones of an operation."""
    operations, calls = match.operations[box], match.calls.get(box, ())
    around = {call for op in operations for call in match.around(op.call)}
    norms = weights_of(call for call in around if re.search(r"Norm(Act)?([0-9][dD])?$", call.kind))
    norms |= taken_weights(match, [op for op in operations if op.name.endswith("_norm")])
    loose = taken_weights(match, [op for op in operations if not re.match("conv|linear", op.name)])
    whole = sum(weight.size for weight in weights_of(calls) | taken_weights(match, operations))
    return norms | {weight for weight in loose if weight.size <= 0.1 * whole}


def _next_part(match, name, module, start, kinds):
    """Give the first stretch of a module from this place on that a list may call so."""
    for at in range(start, module.end):
        operation = match.run.operations[at]
        if not operation.is_live:
            continue
        inner = [call for call in match.around(operation.call) if start <= call.start and call is not module]
        inner = [call for call in inner if call.end <= module.end and call not in kinds]
        for call in reversed(inner):
            if name in (call.kind, re.sub("_?[123]d$", "", call.kind), match.renamed.get(call.kind)):
                return Stretch(call.start, call.end)
        is_weight = name[0].islower() and taken_weights(match, [operation])
        is_named = name in words_of(match, operation, module) - {call.kind for call in kinds}
        if (is_named or is_weight) and not match.may_be_left_out(operation):
            return Stretch(at, at + 1)
    return None


def _wrappers(match, module):
    """Give a module's own parts that hold others of their class. A list may count those in their place."""
    holders = {call: match.run.calls[call.caller] for call in match.live_calls if call.caller is not None}
    return {
        holder
        for call, holder in holders.items()
        if call.kind == holder.kind and holders.get(holder) is module
    }


def _listing_holds(match, box, module, passed):
    at, named, own = module.start, set(), {module, *match.around(module.caller), *passed}
    for names, times, is_series in listing_of(box):
        steps = []
        for _ in range(times):
            parts = []
            for name in names:
                if not (part := _next_part(match, name, module, at, own)):
                    yield False, f"{box} runs no {name} there"
                    return
                parts.append(part)
                at = part.end
            steps.append(Stretch(parts[0].start, at))
            named.update(op for part in parts for op in match.within(part))
        if is_series:
            yield (
                all(match.feeds(*pair) for pair in pairwise(steps)),
                f"the {names} of {box} are not in series",
            )
    rest = [op for op in match.within(module) if op.is_live and op not in named]
    rest = [op for op in rest if not match.may_be_left_out(op)]
    unsaid = taken_weights(match, rest) - taken_weights(match, named) - minor_weights(match, box)
    yield not unsaid & set(module.weights), f"{box} leaves out weights of {[own.shape for own in unsaid][:3]}"
    yield not any(re.search("interpolate|_pool", op.name) for op in rest), f"{box} leaves out what resizes"


def a_listing_has_its_parts_in_order(match):
    for box, calls in match.calls.items():
        if calls and "module" in box.tooltip and listing_of(box):
            ends = dict.fromkeys([calls[0], calls[-1]])
            ways = ((call, passed) for call in ends for passed in ((), _wrappers(match, call)))
            tries = [list(_listing_holds(match, box, *way)) for way in ways]
            yield from min(tries, key=lambda tried: sum(not holds for holds, _ in tried))


def a_box_lists_its_layers(match):
    for box, calls in match.calls.items():
        for kind in re.findall(r"(\w+) \(", box.rows().partition("holds ")[2]) if calls else ():
            inside = (call for op in match.operations[box] for call in match.around(op.call))
            yield any(call.kind.endswith(kind) for call in inside), f"{box} holds no {kind}"
        if calls and (lengths := re.fullmatch("(.*) inside", box.rows().strip())):
            for count, kind in (item.split() for item in lengths[1].split(", ")):
                held = [own for own in match.live_calls if calls[-1] in match.around(own.caller)]
                yield sum(own.kind.endswith(kind) for own in held) == int(count), f"{box} has other {kind}"
        elif (said := _row_of(box)) and calls and not listing_of(box):
            remaining = iter([(op, words_of(match, op, calls[-1])) for op in match.within(calls[-1])])
            for item in said.split(", "):
                words = re.sub(
                    r"twice|[0-9]+ times|\b(by|to) \S+|kernel|depthwise|_?[123]d\b", "", item
                ).split()
                is_found = any(
                    all(any(own.endswith(word) for own in ran) for word in words if word[0] not in "/↑")
                    and _has_scale(operation, item)
                    for operation, ran in remaining
                )
                yield is_found, f"{box} runs no {item} there"


def _has_scale(operation, item):
    if not (said := re.search(r"\bby ([0-9]+)$", item)):
        return True
    given, made = operation.inputs[0].shape[2:], operation.results[0].shape[2:]
    return tuple(int(said[1]) * side for side in given) == made


def a_box_calls_the_losses_that_it_names(match):
    for box, operations in match.operations.items():
        texts = [box.text("setting")] + [box.rows().removeprefix(OTHERS)] * box.rows().startswith(OTHERS)
        is_variable = "formula" in box.classes
        for name in () if is_variable else (name for text in texts for name in text.split(", ")):
            if re.fullmatch(r"[a-z]\w*(loss|entropy\w*)|kl_div", name):
                ran = (name == op.name or name in (op.functions or ()) for op in operations)
                yield any(ran), f"{box} does not call {name}"


RULES = [a_listing_has_its_parts_in_order, a_box_lists_its_layers, a_box_calls_the_losses_that_it_names]
