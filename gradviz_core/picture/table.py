"""A finished table of layers, which is stored with its picture. Each host and each file marks it up."""

import json
from typing import Literal, NamedTuple

Column = Literal["layer", "class", "output", "parameters", "trainable", "flops", "share", "kept"]
HEADINGS: dict[Column, str] = {
    "layer": "Layer",
    "class": "Class",
    "output": "Output",
    "parameters": "Parameters",
    "trainable": "Trainable",
    "flops": "FLOPs",
    "share": "Share of FLOPs",
    "kept": "Kept for backward",
}
NUMERIC: tuple[Column, ...] = ("parameters", "trainable", "flops", "kept")
_LONGEST_BAR = 4  # em


class TableRow(NamedTuple):
    cells: dict[Column, str]
    exact: dict[Column, int]  # the numbers that the cells may round
    boxes: tuple[int, ...] = ()  # of the main picture


class LayerTable(NamedTuple):
    columns: tuple[Column, ...]
    rows: tuple[TableRow, ...]
    total: TableRow
    note: str  # how FLOPs are counted

    def bars(self) -> list[float]:
        """Give the length in em of each row's bar. The costliest row has the longest."""
        counts = [row.exact["flops"] for row in self.rows]
        most = max([1, *counts])
        return [round(_LONGEST_BAR * count / most, 2) for count in counts]

    def pack(self) -> str:
        return json.dumps(self, ensure_ascii=False, separators=(",", ":"))


def unpack_table(text: str) -> LayerTable:
    import msgspec  # here, so that a site without tables does not load it

    return msgspec.json.decode(text, type=LayerTable)


def is_table(text: str) -> bool:
    """Say whether a stored text is a table with all its cells."""
    import msgspec

    try:
        table = unpack_table(text)
    except msgspec.DecodeError:
        return False
    return bool(table.columns) and all(
        len(row.cells) == len(HEADINGS) and all(row.exact.get(column, -1) >= 0 for column in NUMERIC)
        for row in (*table.rows, table.total)
    )
