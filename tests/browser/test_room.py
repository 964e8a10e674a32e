"""A picture that is folded for a width and a height, in a page."""

import pytest

from sites import page_text, site_for

LONG_LINE = "layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)"
CODE = f"{LONG_LINE}\ny = layer(torch.ones(2, 10, 64))"


def test_code_beside_a_picture_does_not_take_its_room(tmp_path, visit):
    site, room = site_for("sphinx", tmp_path), {"width": "240pt", "height": "500pt"}
    blocks = [
        ("", {"name": "alone", **room}, CODE),
        ("", {"name": "paired", "include-source": "", **room}, CODE),
    ]
    site.write("index.rst", page_text("sphinx", blocks))
    assert site.build("-W").status == 0
    page = visit((site.out / "html/index.html").as_uri())
    page.add_style_tag(content=".gradviz-pair { width: 800px } .gradviz-listing { width: 560px }")
    widths = [
        page.locator(f"#{name} svg.gradviz-graph").bounding_box()["width"] for name in ("alone", "paired")
    ]
    assert widths == pytest.approx([320, 320], abs=1)
