"""From a figure's pictures to the stored list of its names."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...picture.names import NameRow
from ..fit import Fitted
from ..folding.naming import merged_name
from .tables import NameTable

_MAIN = -1


def figure_names(parts: Sequence[Fitted], inner: Sequence[Fitted], links: Sequence[str]) -> str:
    """Give the stored names of a figure: its overview and insets, and their ``inner`` pictures.

    A link is checked against them. In a figure with no links, what Find can read from a box is left out.
    """
    return _Sheets(parts, inner, links).stored()


class _Sheets:
    def __init__(self, parts: Sequence[Fitted], inner: Sequence[Fitted], links: Sequence[str]) -> None:
        self._parts, self._inner, self._links, self._selector = parts, inner, links, parts[0].subject.selector
        self._tables: dict[int, NameTable] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._sheets: list[list[object]] = []

    def stored(self) -> str:
        main = self._tables[_MAIN] = NameTable(self._parts[0], self._table)
        for inset in self._parts[1:]:
            main.add_inset(NameTable(inset, self._table))
        self._sheet(_MAIN, "", {path: path for path in (*main.paths, *sorted(main.variables))})
        return "" if self._sheets == [[]] else json.dumps(self._sheets, separators=(",", ":"))

    def _table(self, picture: int) -> NameTable:
        if picture not in self._tables:
            self._tables[picture] = NameTable(self._inner[picture], self._table)
        return self._tables[picture]

    def _sheet(self, picture: int, root: str, paths: Mapping[str, str]) -> int:
        """Give the number of the sheet for one use of a picture.

        ``paths`` leads from its own to that use's.
        """
        short = {drawn: _from_root(path, root) for drawn, path in paths.items()}
        if (key := (picture, *short.items())) in self._numbers:
            return self._numbers[key]
        table, folds = self._table(picture), []
        for fold, inner in table.folds:
            renamed = {drawn: paths[path] for drawn, path in inner.items() if path in paths}
            sheet = self._sheet(fold.picture, paths.get(fold.path, root), renamed)
            kind = fold.kind if fold.path in short else None
            folds.append(
                fold._replace(sheet=sheet, path=short.get(fold.path, _from_root(root, root)), kind=kind)
            )
        rows = [
            row._replace(path=short[row.path] if row.path else "")
            for row in table.rows
            if (not row.path or row.path in short) and self._is_needed(row, paths.get(row.path, ""), table)
        ]
        box_paths, other_paths = {}, {}
        if picture == _MAIN:  # whose boxes have their full paths in their tooltips
            rows += self._absent_rows(table)
            other_paths = self._other_paths(dict.fromkeys([*table.paths, *(row.path for row in rows)]))
        else:
            merged = {
                box: merged_name(short[path] for path in own if path in short)
                for box, own in table.own.items()
            }
            box_paths = {box: path for box, path in merged.items() if path not in ("", "~")}
        stored_rows = [row.stored() for row in _with_operations_joined(rows)]
        parts: list[object] = [stored_rows, [fold.stored() for fold in folds], box_paths, other_paths]
        while parts and not parts[-1]:
            parts.pop()
        self._sheets.append(parts)
        self._numbers[key] = len(self._sheets) - 1
        return self._numbers[key]

    def _is_needed(self, row: NameRow, path: str, table: NameTable) -> bool:
        return bool(self._links or self._other_paths([path])) or not _is_on_its_box(row, path, table)

    def _absent_rows(self, main: NameTable) -> Iterator[NameRow]:
        """Give what a link means and no box holds, or else the link would go on to mean an operation."""
        assert self._selector
        for _, names, _ in (thing for link in self._links for thing in self._selector.things(link)):
            if names.paths and names.paths[0] not in main.paths and names.paths[0] not in main.variables:
                yield NameRow((), names.paths[0], names.class_name, is_left_out=True)

    def _other_paths(self, paths: Iterable[str]) -> dict[str, Sequence[str]]:
        assert self._selector
        others = self._selector.other_paths
        return {path: others[path] for path in paths if others.get(path)}


def _from_root(path: str, root: str) -> str:
    return f"~{path[len(root) :]}" if root and f"{path}.".startswith(f"{root}.") else path


def _with_operations_joined(rows: Sequence[NameRow]) -> list[NameRow]:
    """Give one row for all the boxes of each kind of operation, which takes less room."""
    boxes: dict[NameRow, list[int]] = {}
    for row in rows:
        if row.words:
            boxes.setdefault(row._replace(at=()), []).extend(row.at)
    return [*(row for row in rows if not row.words), *(row._replace(at=at) for row, at in boxes.items())]


def _is_on_its_box(row: NameRow, path: str, table: NameTable) -> bool:
    """Say whether the title of a row's box is its name, or has all of an operation's names in it."""
    if row.kind is not None or row.is_left_out:
        return False
    name = table.boxes[row.at[0]].title_name
    if row.path:
        return path == name
    return row.words[0] == name == "AccumulateGrad" or all(word.lower() in name.lower() for word in row.words)
