"""Two blocks in a row: one that is aligned left, and next to it one that is aligned right.

As floats they could not be level, since the second one's code comes between them.
"""

from ..config.options import Options

SIDES_END = "</div></div>\n"
_COLUMNS = {"left": 1, "right": 2}


def side_tags(first: Options, second: Options) -> tuple[str, str, str] | None:
    """Give the HTML before, between and after two blocks that follow each other, if they make a row."""
    if {first.align, second.align} != _COLUMNS.keys() or first.nofigs or second.nofigs:
        return None
    widths = ";".join(f"--_{side.align}:{side.width}" for side in (first, second) if side.width)
    one, other = (
        f'<div class="gradviz-side" style="--_column:{_COLUMNS[side.align]}">' for side in (first, second)
    )
    return f'<div class="gradviz-sides" style="{widths}">{one}', f"</div>{other}", SIDES_END
