"""What the manual promises to keep."""

import re
from collections import Counter

import gradviz_core
import released
from gradviz_core.config.options import OPTIONS
from gradviz_core.config.settings import SETTINGS
from gradviz_core.picture.stylesheet import colours
from sites import REPOSITORY


def test_the_public_surface():
    assert gradviz_core.__all__ == released.FUNCTIONS
    assert (list(OPTIONS), list(SETTINGS)) == (released.OPTIONS, released.SETTINGS)


def test_the_manual_lists_every_colour():
    manual = (REPOSITORY / "docs/styling.rst").read_text()
    assert [name for name in colours() if f"``--gradviz-{name}``" not in manual] == []


def test_no_two_classes_share_a_name():
    sources = [path.read_text() for path in REPOSITORY.glob("*gradviz*/**/*.py")]
    counts = Counter(
        name for text in sources for name in re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE)
    )
    assert counts.most_common(1)[0][1] == 1
