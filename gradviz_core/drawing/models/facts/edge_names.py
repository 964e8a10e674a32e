"""The names on an edge: the author's or a library's for what it carries, and its head's for that."""

from collections.abc import Sequence

from ..folding.folded import FoldedModel, ModelEdge
from ..folding.variables import is_vague, telling_name
from .boxes import BoxFacts
from .descriptions import Function, NamedModule, Operation
from .edge_ends import EdgeEnds
from .parameters import weight_name
from .terms import edge_operands

_MOST_NAMED = 3  # tensors on one edge


class EdgeNames:
    def __init__(self, folded: FoldedModel, boxes: Sequence[BoxFacts | None], ends: EdgeEnds) -> None:
        self._folded, self._units, self._boxes, self._ends = folded, folded.units, boxes, ends

    def arguments(self, edge: ModelEdge) -> list[str]:
        """Give the names that an edge's head has for its tensors, unless the reader can tell without."""
        if not (head := self._boxes[edge.head]):
            return []
        tensors = {taken.result for taken in edge.inputs}
        names = [
            role for tensor, roles in head.description.roles.items() if tensor in tensors for role in roles
        ]
        formula = self._ends.formula(edge.head)
        is_documented = self._units.graph.is_documented  # where a lone operand may go unsaid only as an x
        is_plain = not is_documented or (formula and [own.name for own in formula.operands] == ["x"])
        if formula and (len(edge_operands(formula.whole)) > 1 or not is_plain):
            names = [operand.name for operand in formula.operands if operand.tensor in tensors]
            names = [name for name in names if not name.endswith("(…)")]  # Such a one says where it is from.
        is_told = len(names) == 1 or self._folded.boxes[edge.tail].kind == "input"
        return [] if is_told and self._names_on(edge.tail).issuperset(names) else names

    def of_equations(self, edge: ModelEdge) -> list[str]:
        """Give the names of an edge's tensors in the order of its tail's equations, if those have all."""
        if not self._units.is_formulas or not (formula := self._ends.formula(edge.tail)):
            return []
        names = {self._units.sequence[taken.source].name_of(taken.result) for taken in edge.inputs}
        head = self._ends.formula(edge.head)
        tensors = {taken.result for taken in edge.inputs}
        operands = {operand.name for operand in head.operands if operand.tensor in tensors} if head else names
        listed = [name for name in dict.fromkeys(formula.names) if name in names]
        return listed if operands == names == set(listed) else []

    def several_names(self, edge: ModelEdge) -> list[str]:
        """Give the names of the few tensors of one edge, if each has its own."""
        carried, known = self._ends.carried(edge), self._units.forward.tensors
        if len(carried) > _MOST_NAMED or not known:
            return []
        tensors = sorted((maker, known[at].place or 0, at) for maker, at in carried if at is not None)
        names = [telling_name(known[at]) for _, _, at in tensors]
        return names if all(names) and len(set(names)) == len(carried) else []

    def variable(self, edge: ModelEdge) -> str:
        """Give what the author calls the result of a box, unless the box has that in its own name."""
        region, box, taken = self._folded.boxes[edge.tail].region, self._boxes[edge.tail], edge.inputs[-1]
        if not region or not box or not region.shown.start <= taken.source < region.shown.end:
            return ""
        source = self._units.sequence[taken.source]
        variables = source.variables
        if edge.is_part or taken.source in self._units.with_several_results:
            variables = (source.parts[taken.result],) if taken.result in source.parts else ()
        if not variables:
            return ""
        (variable,) = variables
        if self.is_asked(variable):
            is_on_box = variable in (*box.variables, *box.description.variables) and not box.series
            return "" if is_on_box and not box.sign else variable
        is_said = any(variable in name for name in (box.path, *box.variables, *box.weights))
        if self._units.is_formulas and (formula := self._ends.formula(edge.tail)):
            is_only = sum(other.tail == edge.tail for other in self._folded.edges) == 1
            return "" if formula.names == [variable] or (is_only and variable in formula.names) else variable
        if not box.series and not box.sign:  # a circle has no room for a name
            is_said |= variables == box.description.variables or variable == _name_of(box)
        return "" if is_said else variable

    def state_name(self, edge: ModelEdge) -> str:
        """Give the variable of what an arrow back carries, where even "hidden" tells what that is."""
        tensors, tensor = self._units.forward.tensors, self._ends.as_given(edge, edge.inputs[-1]).tensor
        if not edge.is_loop or not tensors or tensor is None:
            return ""
        names = (*tensors[tensor].variables, *tensors[tensor].library_variables)
        hidden = (name for name in reversed(names) if name.startswith("hidden"))
        return next(hidden, "") or telling_name(tensors[tensor])

    def result_name(self, edge: ModelEdge) -> str:
        """Give a library's name for one of the several results of a module, which go different ways."""
        region, tensors = self._folded.boxes[edge.tail].region, self._units.forward.tensors
        if not region or region.kind != "module" or not tensors:
            return ""
        given = {self._ends.as_given(edge, taken).tensor for taken in edge.inputs}
        if len(given) > 1 or (tensor := given.pop()) is None:
            return ""
        head = self._folded.boxes[edge.head].region
        call = head and self._units.module_of(head.shown)
        taken_as = (name.partition("[")[0] for name, own in (call.inputs if call else ()) if own == tensor)
        telling = (name for name in taken_as if name.isalpha() and not is_vague(name))
        return telling_name(tensors[tensor]) or next(telling, "")

    def is_asked(self, variable: str) -> bool:
        return variable in self._units.words.names.variables or variable in self._units.words.unrolled

    def _names_on(self, number: int) -> set[str]:
        if not (box := self._boxes[number]):
            return {weight_name(unit.name) for unit in self._folded.boxes[number].tensors}
        if box.sign or box.series:
            return set()
        formula = self._ends.formula(number)
        names = {box.path, _name_of(box).rpartition(".")[2], *box.variables, *box.description.variables}
        if isinstance(box.description, Operation) and not formula:
            names.add(box.description.word.function)
        return names.union(formula.names if formula else [""])


def _name_of(box: BoxFacts) -> str:
    match box.description:
        case Function(name=name) | NamedModule(class_name=name):
            return name
    return ""
