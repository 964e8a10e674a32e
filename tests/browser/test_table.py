"""The table of layers in a browser."""

from browser.reader import style, titles
from sites import page_text, site_for

CODE = """\
nn = torch.nn
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2), nn.Softmax(-1))
net(torch.ones(1, 4))"""
BLOCKS = [
    ("", {"name": "paired", "table": "", "include-source": ""}, CODE),
    ("", {"name": "plain", "depth": "1"}, CODE),
    ("", {"table": "", "nofigs": ""}, CODE),
]


def test_pointing_at_a_row_lights_its_box_in_material(tmp_path, visit):
    site = site_for("mkdocs", tmp_path)
    with (tmp_path / "mkdocs.yml").open("a") as config:
        config.write("\ntheme: {name: material, font: false}\n")
    site.write("index.md", page_text("mkdocs", BLOCKS) + "| Own |\n| --- |\n| cell |\n")
    assert site.build("--strict").status == 0
    page = visit((site.out / "html/index.html").as_uri())
    linked, alone = page.locator("table.gradviz-table").all()

    linked.get_by_role("row").filter(has_text="Tanh").hover()
    assert titles(page.locator("#paired"), ".gradviz-here") == ["Tanh"]
    alone.get_by_role("row").filter(has_text="Softmax").hover()
    assert page.locator(".gradviz-here").count() == 0

    # Material styles only tables that have no class.
    ours, own = linked.locator("td").first, page.get_by_role("cell", name="cell")
    for name in ("font-size", "border-top-color", "border-top-width"):
        assert style(ours, name) == style(own, name)
