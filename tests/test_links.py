"""Links from the prose to a node, in every host. The browser tests follow them."""

import re
from urllib.parse import unquote

import pytest

from sites import labels, line_of, page_file, page_text, site_for

CODE = """\
net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Tanh())
grown = net(torch.ones(1, 2)).exp()
loss = grown.sum()"""
BLOCKS = [("", {"name": "fig:net", "hide": "AccumulateGrad"}, CODE)]
GOOD = ["fig:net:grown", "fig:net:0.weight", "fig:net:Tan*"]
WRONG = {
    "fig:net:grwn": "matches no tensor, operation or module there. Near names: grown",
    "fig:nett:grown": 'has none with that "name" option. Did you mean "fig:net"?',
    "fig:net:AccumulateGrad": "is in the graph but not in its picture",
}
NO_LINKS = "`[code](model.md#fig:net:nothing)` and [an id](#sec:one)\n\n<p id='sec:one'></p>\n"
# MyST has the role, and Markdown's own form for any page.
MYST = "---\norphan: true\n---\n# MyST\n\n{gradviz:node}`this <fig:net:%s>`\n\n[this](#fig:net:%s)\n"


def prose(host, targets):
    form = ":gradviz:node:`this <{}>`" if host == "sphinx" else "[this](model.md#{})"
    return "Title\n=====\n\n" + "".join(f"Some words,\nand then {form.format(one)}.\n\n" for one in targets)


def site_with(host, root):
    site = site_for("myst" if host == "sphinx" else host, root)
    if host == "mkdocs":
        site.configure("plugins: [gradviz: {setup: import torch}]\nvalidation: {anchors: warn}")
    site.write(page_file(host, "model"), ":orphan:\n\n" * (host == "sphinx") + page_text(host, BLOCKS))
    return site


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", "zensical"])
def test_good_links_reach_their_figure_and_wrong_ones_fail_every_build(host, tmp_path):
    site, is_sphinx = site_with(host, tmp_path), host == "sphinx"
    strict = ["-W", "--keep-going"] if is_sphinx else ["--strict"]
    site.write(page_file(host), prose(host, GOOD) + NO_LINKS * (not is_sphinx))
    site.write("other.md", MYST % ("loss", "exp") if is_sphinx else "# Other\n")
    build = site.build(*strict)
    assert build.status == 0, build.warnings + build.output
    figure = site.page("model").figure
    links = [a["href"] for page in ("index", "other") for a in site.page(page).find_all("a", string="this")]
    assert len(links) == len(GOOD) + 2 * is_sphinx
    for link in links:
        assert re.match(r"model(\.html|/)#", link)
        assert figure.find(id=unquote(link.partition("#")[2]))
    assert ["ExpBackward0", "grown"] in labels(figure, "op")

    wrong = dict(list(WRONG.items())[:1]) if host == "zensical" else WRONG  # which stops at the first
    text = prose(host, wrong)
    expected = [(f"{page_file(host)}:{line_of(text, one)}:", one, words) for one, words in wrong.items()]
    site.write(page_file(host), text)
    if is_sphinx:
        site.write("other.md", MYST % ("los", "epx"))
        expected += [("other.md:6:", "fig:net:los", "Near names: loss"), ("other.md:8:", "fig:net:epx", "")]
    for _ in range(2):
        build = site.build(*strict, env={"GRADVIZ_EXECUTE": "never"})
        assert build.status != 0
        said = [line for line in build.warnings.splitlines() if "The link to" in line]
        for parts in expected:
            assert any(all(part in line for part in parts) for line in said), build.warnings
        assert len(said) == len(expected) or host == "zensical"
    if is_sphinx:  # the figure's page was not edited, and loses the variable all the same
        assert ["ExpBackward0"] in labels(site.page("model"), "op")
