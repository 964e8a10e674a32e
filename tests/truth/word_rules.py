"""The rules of truth for boxes in the author's words, whose cards have those of the code."""

from truth.matching import SPELLED


def a_renamed_box_gives_its_class(match):
    for box, calls in match.calls.items():
        if kind := box.tooltip.get("class"):
            # A container that holds one module goes by that.
            places = {(call.start, call.end) for call in calls}
            kinds = {call.kind for call in match.run.calls if (call.start, call.end) in places}
            yield kind in kinds, f"{box} is no {kind}"


def a_group_holds_what_its_card_says(match):
    for box, operations in match.operations.items():
        if "holds" not in box.tooltip:
            continue
        said, calls = set(box.tooltip["holds"].split(", ")), match.calls.get(box, ())
        classes = {call.kind for call in calls}
        if "stacked" not in box.classes and not box.tooltip.get("modules", "").endswith("…"):
            yield said >= classes, f"{box} also holds {classes - said}"
        real = {SPELLED.get(op.name, op.name) for op in operations} | {"shuffle"}
        for name in said & match.classes:
            yield name in classes or box not in match.calls, f"{box} holds no {name}"
        for name in said & {op.name for op in match.run.operations}:
            yield name in real, f"{box} holds no {name}"


RULES = [a_renamed_box_gives_its_class, a_group_holds_what_its_card_says]
