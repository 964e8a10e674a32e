"""What the names in options such as ``focus`` and ``highlight`` stand for."""

import difflib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ..errors import GradvizError
from .model import Call, Node
from .op_names import forward_name, short_name


def tails(name: str) -> list[str]:
    """A path goes by any of its endings: "net.layer.0", "layer.0" and "0"."""
    steps = name.split(".")
    return [".".join(steps[start:]) for start in range(len(steps))] if name else []


def _matching(pattern: str, names: Iterable[str]) -> bool:
    # Brackets are part of some names, and a range in a glob.
    return any(name == pattern or fnmatchcase(name, pattern) for name in map(str.lower, names))


def matches_any(pattern: str, names: Iterable[str]) -> bool:
    return _matching(pattern.lower(), names)


def matches_name(pattern: str, name: str) -> bool:
    return _matching(pattern.lower(), tails(name))


def matching_calls(pattern: str, calls: Sequence[Call]) -> set[int]:
    """By path or class. Failing that, the members of a list, or "Attention" for "BertAttention"."""
    distinct = {(call.name, call.kind) for call in calls}
    lowered = pattern.lower()
    found = (
        {(name, kind) for name, kind in distinct if pattern in (kind, *tails(name))}
        or {(name, kind) for name, kind in distinct if _matching(lowered, [kind, *tails(name)])}
        or {(name, kind) for name, kind in distinct if _matching(lowered, tails(name.rpartition(".")[0]))}
        or {(name, kind) for name, kind in distinct if kind.endswith(pattern[:1].upper() + pattern[1:])}
    )
    return {index for index, call in enumerate(calls) if (call.name, call.kind) in found}


def modules(option: str, pattern: str, calls: Sequence[Call]) -> set[int]:
    if found := matching_calls(pattern, calls):
        return found
    raise unmatched(option, pattern, calls)


def names_of(node: Node) -> tuple[str, ...]:
    if node.kind == "op":
        return node.name, short_name(node.name), forward_name(node.name), *filter(None, node.variables)
    return tuple(name for part in node.name.split(", ") for name in tails(part))


def matching_nodes(pattern: str, nodes: Sequence[Node]) -> set[int]:
    verdicts: dict[object, bool] = {}
    found = set()
    for index, node in enumerate(nodes):
        if (key := (node.kind, node.name, node.variables)) not in verdicts:
            verdicts[key] = _matching(pattern.lower(), names_of(node))
        if verdicts[key]:
            found.add(index)
    return found


def near_names(pattern: str, calls: Sequence[Call], nodes: Sequence[Node] = ()) -> str:
    """A sentence with a space before it, or nothing if there are no names."""
    names = [name for call in calls for name in (*tails(call.name), call.kind)]
    for node in nodes:
        names += names_of(node) if node.kind != "op" else (node.name, *node.variables)
    known = {name.lower(): name for name in names if name and not name.isdigit()}
    near = [known[name] for name in difflib.get_close_matches(pattern.lower(), list(known), n=5, cutoff=0.3)]
    return f" Near names: {', '.join(near or list(known.values())[:5])}." if known else ""


def unmatched(
    option: str, pattern: str, calls: Sequence[Call], nodes: Sequence[Node] = (), focused: bool = False
) -> GradvizError:
    what = "tensor, operation or module" if nodes else "module"
    where = "the focused module" if focused else "this graph"
    advice = " It has none: call the module, not its forward(), or remove the option."
    advice = near_names(pattern, calls, nodes) or advice
    return GradvizError(f'"{option}" names "{pattern}", which matches no {what} in {where}.{advice}')
