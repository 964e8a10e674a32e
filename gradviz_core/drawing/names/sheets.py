"""From a figure's pictures to the stored list of its names."""

import json
from collections.abc import Mapping, Sequence

from ...picture.names import NameRow, without_defaults
from ..fit import Fitted
from ..folding.naming import merged_name
from .tables import NameTable


def figure_names(pictures: Sequence[Fitted], *, is_complete: bool) -> str:
    """The main picture comes first. Unless ``is_complete``, what Find can read from a box is left out."""
    return _Levels(pictures, is_complete).stored()


class _Levels:
    def __init__(self, pictures: Sequence[Fitted], is_complete: bool) -> None:
        self._pictures, self._is_complete = pictures, is_complete
        self._tables: dict[int, NameTable] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._levels: list[list[object]] = []

    def stored(self) -> str:
        main = self._table(-1)
        self._level(-1, "", {path: path for path in main.paths})
        is_empty = self._levels == [[]]
        return "" if is_empty else json.dumps(self._levels, separators=(",", ":"))

    def _table(self, picture: int) -> NameTable:
        if picture not in self._tables:
            self._tables[picture] = NameTable(self._pictures[picture + 1], self._table)
        return self._tables[picture]

    def _level(self, picture: int, root: str, paths: Mapping[str, str]) -> int:
        """``paths`` leads from those that the picture was drawn with to those of this use of it."""
        short = {drawn: _from_root(path, root) for drawn, path in paths.items()}
        if (key := (picture, *short.items())) in self._numbers:
            return self._numbers[key]
        table, folds = self._table(picture), []
        for fold, inner in table.folds:
            renamed = {drawn: paths[path] for drawn, path in inner.items() if path in paths}
            level = self._level(fold.picture, paths.get(fold.path, root), renamed)
            kind = fold.kind if fold.path in short else None
            folds.append(
                fold._replace(level=level, path=short.get(fold.path, _from_root(root, root)), kind=kind)
            )
        rows = [
            row._replace(path=short[row.path] if row.path else "")
            for row in table.rows
            if (not row.path or row.path in short)
            and (self._is_complete or not _is_on_its_box(row, paths.get(row.path, ""), table))
        ]
        # A box of the main picture has its full path in its tooltip.
        own = (
            (box, merged_name(short[one] for one in some if one in short)) for box, some in table.own.items()
        )
        labels = {box: path for box, path in own if path not in ("", "~")} if picture >= 0 else {}
        parts: list[object] = [list(map(without_defaults, rows)), list(map(without_defaults, folds)), labels]
        while parts and not parts[-1]:
            parts.pop()
        self._levels.append(parts)
        self._numbers[key] = len(self._levels) - 1
        return self._numbers[key]


def _from_root(path: str, root: str) -> str:
    return f"~{path[len(root) :]}" if root and f"{path}.".startswith(f"{root}.") else path


def _is_on_its_box(row: NameRow, path: str, table: NameTable) -> bool:
    if row.kind is not None or row.is_left_out or not (lines := table.scene.boxes[row.at[0]].all_labels):
        return False
    title = lines[0].text
    if row.path:
        return path == title
    return row.words[0] == title == "AccumulateGrad" or all(
        word.lower() in title.lower() for word in row.words
    )
