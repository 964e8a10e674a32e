"""A block's code with its figure. The stylesheet puts the two side by side if both fit the column."""

from html import escape

from ..config.options import Options


def listing_tags(options: Options) -> tuple[str, str, str]:
    """Give the HTML before the code, between it and the figure, and after the figure."""
    # A float, and a width in percent, are measured against the whole column.
    if options.align in ("left", "right") or options.width.endswith("%"):
        return '<div class="gradviz-listing">', "</div>\n", ""
    return '<div class="gradviz-pair"><div class="gradviz-listing">', "</div>\n", "</div>\n"


def printed_html(printed: str) -> str:
    return printed and f'<pre class="gradviz-printed" tabindex="0">{escape(printed)}</pre>\n'


def with_listing(listing: str, figure: str, options: Options) -> str:
    """Give the figure beside the HTML of a ``listing``, whose first element must be the code."""
    before, between, after = listing_tags(options)
    return f"{before}{listing}{between}{figure}{after}" if listing else figure
