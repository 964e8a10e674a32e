"""Graphviz's HTML-like labels, which are the way to give it something of a fixed size."""

from collections.abc import Iterable

from ..diagram import Size

_PORT_PITCH = 22


def table(rows: Iterable[str]) -> str:
    cells = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="0">{cells}</table>>'


def fixed_label(size: Size, content: str = "") -> str:
    return table([_cell(size, content)])


def ports(count: int, size: Size, is_upright: bool) -> str:
    """Give a blank label as large as its box, with cells "p0" and so on side by side in the middle."""
    across, along = size if is_upright else size[::-1]
    pitch = min(_PORT_PITCH, (across - 6) // count)
    margin = (across - pitch * count) // 2
    parts = [("", margin), *((f' port="p{at}"', pitch) for at in range(count)), ("", margin)]
    if is_upright:
        return table(["".join(_cell((width, along), port=port) for port, width in parts)])
    return table(_cell((along, height), port=port) for port, height in parts)


def _cell(size: Size, content: str = "", port: str = "") -> str:
    return f'<td{port} fixedsize="true" width="{size[0]}" height="{size[1]}">{content}</td>'
