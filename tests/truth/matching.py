"""Which calls and operations of a run each box stands for, and what really flows between the boxes.

A box is known by its tooltip: the paths of its modules, or its line of code. Where that leaves a choice, the
box gets all that it might be, so a rule then asks less of it.
"""

import math
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from truth.formulas import functions_in
from truth.reader import fits, members
from truth.witness import Given

TRANSPOSES = {"transpose", "permute", "t", "T", "mT", "swapaxes", "swapdims", "movedim", "moveaxis"}
VIEWS = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as", "ravel"}
COPIES = {"contiguous", "clone", "to", "type", "type_as", "float", "double", "half", "bfloat16", "cpu"}
COPIES |= {"detach", "data", "to_dense", "atleast_1d", "atleast_2d", "atleast_3d"}
WIDENS = {"expand", "expand_as", "broadcast_to", "broadcast_tensors", "repeat", "repeat_interleave", "tile"}
# These are harmless only if they happen to give all of one tensor.
PICKS = {"getitem", "narrow", "select", "chunk", "split", "unbind", "cat", "concat", "stack", "unfold"}
PICKS |= {"split_with_sizes", "tensor_split", "as_strided"}
DROPS = re.compile(r"Dropout|DropPath|StochasticDepth")
SPELLED = {"index": "getitem", "assign": "setitem"}


class Flow(NamedTuple):
    source: object  # the value that its tail gave
    target: object  # the value that its head took
    user: object  # the operation that took it, or None for an output
    between: tuple  # the operations on the way, which have no box
    has_gradient: bool


class Match:
    def __init__(self, picture, run, renamed=()):
        self.picture, self.run, self.renamed = picture, run, dict(renamed)
        self._masks = set()
        for operation in run.operations:
            if all(map(self.is_of_indices, operation.inputs)):
                self._masks.update(value for value in operation.results if not value.is_data)
        self.live_calls = [
            call for call in run.calls if any(operation.is_live for operation in self.within(call))
        ]
        self.classes = {call.kind for call in run.calls}
        self.unknown = []  # the paths of modules that never ran
        self.calls = self._calls_of_boxes()
        self.operations = {
            box: {operation for call in calls for operation in self.within(call) if operation.is_live}
            for box, calls in self.calls.items()
        }
        self._add_loose_operations()
        self.owners = defaultdict(list)
        for box, operations in self.operations.items():
            for operation in operations:
                self.owners[operation].append(box)
        self.flows = defaultdict(list)  # by tail and head. None is any data, or any output.
        self._add_flows()

    def within(self, call):
        return self.run.operations[call.start : call.end]

    def maker(self, value):
        return None if value.maker is None else self.run.operations[value.maker]

    def around(self, number):
        """Give a call and its callers."""
        while number is not None:
            yield (call := self.run.calls[number])
            number = call.caller

    def feeds(self, first, second):
        """Say whether anything in the second call depends on the first."""
        fed = set(range(first.start, first.end))
        for number in range(first.end, second.end):
            if any(value.maker in fed for value in self.run.operations[number].inputs):
                if number >= second.start:
                    return True
                fed.add(number)
        return False

    def may_be_left_out(self, operation):
        """Say whether the footer's "reshapes, dropout, indexing" can cover an operation."""
        if not operation.inputs or operation.name in TRANSPOSES | VIEWS | COPIES | WIDENS:
            return True
        if all(map(self.is_of_indices, operation.inputs)):
            return True
        first, *numbers = operation.arguments or [None]
        changes_nothing = set(numbers) == {{"add": 0, "div": 1, "pad": 0}.get(operation.name)}
        if changes_nothing and type(first) is Given and len(operation.inputs) == 1:
            return True
        if operation.name in PICKS:
            given, made = _sizes_of(operation.inputs), _sizes_of(operation.results)
            if len(made) == 1:
                return given == made
        kind = "" if operation.call is None else self.run.calls[operation.call].kind
        return "dropout" in operation.name or bool(DROPS.search(kind))

    def is_of_indices(self, value):
        """Say whether a value is made of nothing but integers and constants, as a mask is."""
        return not value.is_float or value.is_buffer or value.is_mask or value in self._masks

    @cached_property
    def variables(self):
        return {name for op in self.run.operations for value in op.results for name in value.variables}

    def names_after(self, operation):
        """Give the variables of an operation's results, also once they are reshaped."""
        values, first = set(operation.results), operation.results[0].maker
        for later in self.run.operations[first + 1 : first + 40]:
            if self.may_be_left_out(later) and not values.isdisjoint(later.inputs):
                values.update(later.results)
        return {name for value in values for name in value.variables}

    def is_exact(self, box):
        """Say whether the box is modules that no other box may be."""
        is_modules = "module" in box.tooltip and box in self.calls and not self._has_loose_operations(box)
        return is_modules and all(len(self.owners[operation]) == 1 for operation in self.operations[box])

    def _calls_of_boxes(self):
        by_path, boxes_of, calls = defaultdict(list), defaultdict(list), {}
        for call in self.live_calls:
            for path in call.paths:
                by_path[path].append(call)
        all_paths = {path for call in self.run.calls for path in call.paths}
        for box in self.picture.boxes:
            written = box.tooltip.get("module") or box.tooltip.get("modules")
            if box.computes and written and not re.search(r"(^| )…| of ", written):
                paths = [path for name in written.split(", ") for path in members(name)]
                if unknown := [path for path in paths if path not in all_paths]:
                    # Without its root, it is a module that no variable was seen to hold.
                    self.unknown += (path for path in unknown if path.partition(".")[0] in all_paths)
                    continue
                own = {call for path in paths for call in by_path[path]}
                calls[box] = sorted(own, key=lambda call: call.start)
                boxes_of[frozenset(own)].append(box)
        for own, boxes in boxes_of.items():
            if len(own) == len(boxes):  # a box for each call of one module
                calls |= {box: [calls[box][at]] for at, box in enumerate(boxes)}
        return calls

    def _has_loose_operations(self, box):
        is_list = "stacked" in box.classes and not re.match(r"(?!step )\w+ \S[0-9]", box.text("heading"))
        return box not in self.calls or "module" not in box.tooltip or is_list

    def _add_loose_operations(self):
        """Give the operations that no module's box holds to the boxes that may be them."""
        is_shared = defaultdict(int)
        for operations in self.operations.values():
            for operation in operations:
                is_shared[operation] += 1
        loose = [
            operation for operation in self.run.operations if operation.is_live and not is_shared[operation]
        ]
        for box in self.picture.boxes:
            if not box.computes or not self._has_loose_operations(box):
                continue
            words = {SPELLED.get(word, word) for word in re.findall(r"\w+", box.text())}
            words |= {box.tooltip.get("operation")} | (
                VIEWS | TRANSPOSES if "shuffle" in box.text() else set()
            )
            words |= {"add"} if box.text("heading") == "sum" else set()
            words |= {"copy"} if "cat" in words else set()  # into the parts of one tensor
            if "formula" in box.classes:  # A reshape that it writes out is still that of its edge.
                words = functions_in(box) - TRANSPOSES - VIEWS - COPIES - WIDENS
                words |= {"einsum"} if "matmul" in words else set()
            known = ("module", "modules", "settings", "parameters", "shape", "formula", "operation")
            known += ("class", "holds", "variable")
            words |= set(box.tooltip.get("holds", "").split(", "))
            line = next((value for term, value in box.tooltip.items() if term not in known), "")
            start = re.split(r"""[frb]*["'#…]|\.\.\.""", line)[0].strip()
            candidates = [op for op in loose if any(text.startswith(start) for text in op.lines)] or loose
            if not line:  # What only makes the inputs has no box.
                candidates = [operation for operation in candidates if not operation.results[0].is_data]
            own = {operation for operation in candidates if operation.name in words}
            if len({operation.name for operation in own}) == 1 and not _is_repeated(box):
                # Its card tells it from another call of the same function that needs no box.
                shape = box.tooltip.get("shape", "")
                others = {
                    op for op in own if self.may_be_left_out(op) and not fits(shape, op.results[0].shape)
                }
                own = own - others or own
            if not own:
                own |= {operation for operation in candidates if not self.may_be_left_out(operation)}
            if not line or "…" in box.text():  # A function or a group may begin or end with a reshape
                own |= set(candidates)
            self.operations[box] = self.operations.get(box, set()) | own

    def _add_flows(self):
        for box, operations in self.operations.items():
            for operation in operations:
                is_reached = any(value.is_reached for value in operation.results)
                is_reached |= operation in self._in_reached_functions
                for value in operation.inputs:
                    self._follow(value, box, operation, is_reached)
                    if "ᵀ" in box.text() and (maker := self.maker(value)) and maker.name in TRANSPOSES:
                        self._follow(maker.inputs[0], box, operation, is_reached)  # The formula turns it.
        for value in self.run.outputs:
            self._follow(value, None, None, True)

    @cached_property
    def _in_reached_functions(self):
        """Give the operations without grad mode that lead straight to a result that has a node."""
        found, needed = set(), set()
        for operation in reversed(self.run.operations):
            if operation.has_grad_mode:
                needed = set()
            elif any(value.is_reached or value in needed for value in operation.results):
                found.add(operation)
                needed.update(operation.inputs)
        return found

    def _follow(self, target, head, user, is_reached):
        pending, seen = [(target, (), is_reached, False)], set()
        for value, between, has_gradient, is_past_box in pending:
            if (value, has_gradient) in seen:
                continue
            seen.add((value, has_gradient))
            operation, has_gradient = self.maker(value), has_gradient and value.is_reached
            flow = Flow(value, target, user, between, has_gradient)
            owners = self.owners.get(operation, ())
            # A module that only reshapes an input or a weight is not between that and its use.
            for tail in () if is_past_box else owners:
                self.flows[tail, head].append(flow)
            if value.is_data or not operation or not operation.inputs:
                self.flows[None, head].append(flow)
            if operation and (self.may_be_left_out(operation) or _is_of_weights(operation)):
                is_past_box |= any(self.is_sure_of(box, operation) for box in owners)
                way = (operation, *between)
                pending += ((earlier, way, has_gradient, is_past_box) for earlier in operation.inputs)

    def is_sure_of(self, box, operation):
        calls = self.calls.get(box, ())
        return any(call.start <= operation.results[0].maker < call.end for call in calls)


def _is_repeated(box):
    return any("stacked" in part.classes for part in (box, *box.outlines))


def _is_of_weights(operation):
    return operation.name in PICKS and all(value.weight for value in operation.inputs)


def _sizes_of(values):
    """Give the numbers of elements of those that have any."""
    return [size for value in values if (size := math.prod(value.shape))]
