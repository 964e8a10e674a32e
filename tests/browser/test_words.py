"""The author's words in a browser: Find, cards, links and maths."""

from playwright.sync_api import expect

from browser.reader import press, style, titles
from sites import page_text, site_for

CODE = """\
nn = torch.nn
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2), nn.Softmax(-1))
x = torch.ones(1, 4)
net(x)"""
OPTIONS = {"name": "net", "group": "net.0, Tanh: Hidden layer", "rename": "net.2: Head\nx: $x_t^2$"}


def test_find_links_and_cards_have_both_names(tmp_path, visit):
    site = site_for("sphinx", tmp_path)
    site.write(
        "index.rst", page_text("sphinx", [("", OPTIONS, CODE)]) + ":gradviz:node:`go <net:Hidden layer>`\n"
    )
    assert site.build("-W").status == 0
    page = visit((site.out / "html/index.html").as_uri())
    figure = page.locator("#net")

    letter, script = figure.locator(".gradviz-maths").all()[:2]
    assert (style(letter, "font-style"), style(script, "font-size")) == ("italic", "9px")

    figure.locator(".gradviz-node", has_text="Head").hover()
    expect(figure.get_by_role("tooltip")).to_contain_text("Linear")
    expect(figure.get_by_role("tooltip")).to_contain_text("net.2")

    page.get_by_role("link", name="go", exact=True).click()
    expect(figure.locator(".gradviz-glow")).to_have_count(1)
    assert titles(figure, ".gradviz-node:focus") == ["Hidden layer"]

    press(figure, "Find a node")
    for typed, found in {"head": "Head", "net.2": "net.2", "x_t^2": "x_t^2", "Tanh": "net.1"}.items():
        figure.get_by_role("searchbox").fill(typed)
        expect(figure.locator(".gradviz-count")).to_contain_text(f": {found}")
