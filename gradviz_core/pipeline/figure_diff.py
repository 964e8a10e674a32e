"""Which figures differ between two caches, or two saved graphs. It runs no code, and needs no torch."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..blocks.block import Block
from ..blocks.sources import is_saved_graph, load_saved_graph
from ..cache.figures import FigureRecord, pair_figures
from ..cache.prune import find_cache
from ..cache.store import RUNS, Cache
from ..config.options import Options
from ..drawing.comparison.changes import changes_between
from ..errors import GradvizError, Place
from ..graph.model import Graph
from ..graph.packed import PackedGraph
from ..hashing import hash_data
from ..output.diff_report import FigureChange

# A change counts wherever it is, so the options that open, close or leave out parts don't apply.
_APPLIED = {f"show-{name}" for name in ("attrs", "saved", "inputs", "values", "grads", "flags", "memory")}
_APPLIED |= {"direction", "arrows", "labels", "theme"}


class Diff(NamedTuple):
    changes: list[FigureChange]
    troubles: list[str]  # about the figures that could not be compared


class _Stored(NamedTuple):
    figure: FigureRecord
    graph: PackedGraph | None  # None: its block failed, or its entry can't be read
    trouble: str = ""

    @property
    def digest(self) -> str:
        return self.graph.digest if self.graph else ""

    @property
    def signature(self) -> str:
        """Give what is equal for one graph, though its code has other comments or stands on another page."""
        with suppress(GradvizError):  # comparing it will say so
            if self.graph:
                return hash_data([(node.name, node.shape) for node in self.graph.unpack().nodes])
        return ""

    @property
    def place(self) -> tuple[str, str]:
        return self.figure.page, self.figure.name or self.figure.run

    @property
    def identity(self) -> str:
        """Give what is equal for one figure in the records of two builders."""
        return repr(self.figure._replace(picture=""))


def diff(old: Path, new: Path) -> Diff:
    for path in (old, new):
        if not path.exists():
            raise GradvizError(f"There is no {path}. Give two cache folders, or two saved graphs.")
    if old.is_dir() != new.is_dir():
        raise GradvizError(
            f"One of {old} and {new} is a folder. Give two cache folders, or two saved graphs."
        )
    return _diff_caches(old, new) if old.is_dir() else _diff_files(old, new)


def _diff_files(old: Path, new: Path) -> Diff:
    before, after = map(_saved_graph, (old, new))
    options = Options(show_inputs=True, show_values=True, show_grads=True)  # as far as both have them
    changes = changes_between(before, after, options)
    return Diff([FigureChange("", new.name, changes, before, after, options)] if changes else [], [])


def _saved_graph(path: Path) -> Graph:
    block = Block(Place(""), "", path.parent, path.name)
    if not is_saved_graph(block):
        raise GradvizError(
            f"{path} is not a saved graph. Save one with: autograd-graph draw SOURCE -o graph.json"
        )
    return load_saved_graph(block, path.parent)


def _diff_caches(old: Path, new: Path) -> Diff:
    troubles: list[str] = []
    old_sites, new_sites = (_sites_in(path, troubles) for path in (old, new))
    if troubles:  # a figure whose record is damaged would seem to be added or removed
        return Diff([], troubles)
    before, after = _unlike(old_sites, new_sites), _unlike(new_sites, old_sites)
    pairs = pair_figures(
        [own.figure for own in before],
        [own.figure for own in after],
        ([own.signature for own in before], [own.signature for own in after]),
    )
    compared: list[tuple[_Stored | None, _Stored | None]] = [
        (before[at], after[to]) for to, at in pairs.items()
    ]
    compared += [(None, own) for to, own in enumerate(after) if to not in pairs]
    compared += [(own, None) for at, own in enumerate(before) if at not in pairs.values()]
    changes: list[FigureChange] = []
    for first, second in compared:
        try:
            changes += _change_of(first, second)
        except GradvizError as error:
            troubles.append(str(error))
    changes.sort(key=lambda change: (change.page, change.name))
    return Diff(changes, list(dict.fromkeys(troubles)))


def _sites_in(path: Path, troubles: list[str]) -> dict[str, list[_Stored]]:
    folder = find_cache(path)
    cache = Cache(folder)
    if not cache.sites():
        raise GradvizError(
            f"{folder} does not say which figures it holds, as no cache up to format 3 does. Build its site "
            "once with this version, then try again. With GRADVIZ_EXECUTE=never that needs no PyTorch."
        )
    sites: dict[str, list[_Stored]] = {site: [] for site in cache.sites()}
    for site, figures in sites.items():
        for figure in cache.figures(site):
            if isinstance(figure, GradvizError):
                troubles.append(str(figure))
            elif figure.is_shown:
                figures.append(_stored(figure, cache, folder))
    return sites


def _stored(figure: FigureRecord, cache: Cache, folder: Path) -> _Stored:
    if figure.has_failed:
        return _Stored(figure, None)
    entry, path = cache.entry(figure.run), folder / RUNS / f"{figure.run}.json"
    if not isinstance(entry, str) and (graph := entry.graph_of(figure.block)):
        return _Stored(figure, graph)
    reason = entry if isinstance(entry, str) else "its cache entry has no graph for it"
    if not path.exists():
        reason = "its cache entry is missing"
    cure = "Upgrade gradviz-docs." if "newer" in reason else "Build the site, then try again."
    return _Stored(figure, None, f"{_label(figure)} can't be compared, because {reason} ({path}). {cure}")


def _unlike(sites: Mapping[str, list[_Stored]], others: Mapping[str, list[_Stored]]) -> list[_Stored]:
    """Give each figure once that the other cache does not have just so, in the same site.

    The record of a builder that nobody runs may be out of date. So a site that only this cache has is passed
    over if it is another build of one that both have.
    """
    common = sites.keys() & others.keys()
    in_common = {own.place for site in common for own in (*sites[site], *others[site])}
    unlike: dict[str, _Stored] = {}
    for site, figures in sites.items():
        if site in common or in_common.isdisjoint(own.place for own in figures):
            theirs = {(own.identity, own.digest) for own in others.get(site, ())}
            changed = (own for own in figures if own.trouble or (own.identity, own.digest) not in theirs)
            unlike |= {own.identity: own for own in changed}
    return list(unlike.values())


def _change_of(old: _Stored | None, new: _Stored | None) -> Iterator[FigureChange]:
    present = [own for own in (old, new) if own]
    figure = present[-1].figure
    if trouble := next(filter(None, (own.trouble for own in present)), ""):
        raise GradvizError(trouble)
    try:
        before, after = (own.graph.unpack() if own and own.graph else None for own in (old, new))
    except GradvizError as error:
        raise GradvizError(f"{_label(figure)} can't be compared. {error}") from None
    options = _options_of(figure)
    if not old or not new:
        changes = ["removed" if old else "added"]
    elif before and after:
        changes = changes_between(before, after, options) + _option_changes(
            old.figure.options, figure.options
        )
    else:
        changes = ["its block now fails"] * bool(before) + ["its block no longer fails"] * bool(after)
    if changes:
        yield FigureChange(figure.page, _name(figure, after or before), changes, before, after, options)


def _options_of(figure: FigureRecord) -> Options:
    options = Options()
    for name in figure.options.keys() & _APPLIED:
        with suppress(GradvizError):
            options = options.updated({name: figure.options[name]})
    return options


def _option_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def verb(name: str) -> str:
        if name in old and name in new:
            return "changed"
        return "was set" if name in new else "was removed"

    # A claim draws nothing.
    names = sorted(name for name in {*old, *new} - {"expect"} if old.get(name) != new.get(name))
    return [f'the option "{name}" {verb(name)}' for name in names]


def _label(figure: FigureRecord) -> str:
    return f"{figure.page}, {_name(figure, None)}"


def _name(figure: FigureRecord, graph: Graph | None) -> str:
    """Give its name. One that has no name, caption or source goes by its model, or else by its output."""
    if figure.name or figure.title or not graph:
        return figure.name or figure.title or "a figure"
    classes = (call.kind for call in graph.calls or () if call.caller is None and call.kind)
    outputs = (node.name for node in graph.nodes if node.name and "output" in (node.kind, *node.marks))
    subject = next(classes, "") or next(outputs, "")
    return f"the figure of {subject}" if subject else "a figure"
