"""The sizes of the page that pictures are made for, in px unless they say otherwise."""

from typing import NamedTuple


class Page(NamedTuple):
    widest: int = 760  # of a picture. There its text shrinks to 11 px in a column of 700
    tallest: int = 1290  # which leaves room, in 1,400, for the title and the footer
    comfortable: int = 1000  # a taller picture is opened further only for what says the most
    legend: int = 60  # the height that is kept for one
    title: int = 50  # and for a title, on top of the tallest picture
    widest_row: int = 740  # of boxes side by side
    paper_column: int = 600  # in a narrower one, every box may be wrapped
    scrolls: bool = True  # sideways, so that a row of operations may be as long as a column

    # The panels of a comparison.
    narrowest_panel: int = 190  # for the toolbar
    player: int = 50  # what the player needs beyond that
    half_panel: int = 384  # the widest of two that share a column, if they are alike
    widest_panel: int = 520  # and if they are not
    shrunk_panel: int = 860  # which fills a column alone, with the smallest text
    panel_frame: int = 20  # kept free beside a panel when it is folded
    panel_margins: int = 28  # around a panel in a page
    widest_panel_row: int = 1100  # in a file

    # The viewer. To fit its column a picture shrinks until its text is the smallest, and then it scrolls.
    text: int = 12
    smallest_text: int = 10
    narrowest_column: int = 280
    controls: int = 240
    vast: int = 1800  # a wider picture gets a frame to scroll in

    # Paper, in pt.
    smallest_printed_text: int = 7
    sheet_of_paper: tuple[float, float] = (8.4 * 72, 10 * 72)  # less room for a caption

    @property
    def column(self) -> int:
        """Give the width up to which a picture need not shrink."""
        return self.widest * 700 // 760

    @property
    def least_scale(self) -> float:
        return self.smallest_text / self.text

    def with_width(self, widest: int) -> "Page":
        return self._replace(widest=widest)

    def widest_for(self, points: float) -> int:
        """Give the widest picture whose text can still be read when it is printed so wide."""
        return int(points * self.text / self.smallest_printed_text)


PAGE = Page()
