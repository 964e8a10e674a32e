"""The "autodoc" setting, in each host."""

import re

import pytest

from batches import block, picture
from batches import run as run_blocks
from gradviz_core.config.settings import read_settings
from sites import Site, labels, names, page_file, page_text, site_for

LIBRARY = '''
import torch
from torch import nn

from .inner import moved

SCALE = 3.0


def plain(pred, target, mask):
    """Nothing in it requires grad.

    Examples:
        >>> a = torch.ones(WIDTH) * SCALE
        >>> out = plain(a, target=torch.zeros(WIDTH), mask=a > 0)
        >>> 1 / 0

    Note:
        After the example.
    """
    return (pred - target).masked_fill(mask, 0)


def written(x, shift):
    """Only the call is drawn.

    Examples:
        >>> int("x")
        Traceback (most recent call last):
        ValueError: invalid literal
        >>> from lib import written as other_name
        >>> other_name(torch.ones(2, requires_grad=True).exp(), torch.ones(2)).sum()
    """
    return x.sin() + shift


def weighted(p, weight):
    """Its second argument refuses a gradient.

    Examples:
        >>> weighted(torch.rand(2), torch.ones(2))
    """
    return nn.functional.binary_cross_entropy(p, torch.ones(2), weight)


def chain(x):
    """Too long for a row.

    Examples:
        >>> chain(torch.ones(2, 3, 4, 5))
    """
    return x.sin().cos().tan().exp().log().abs().neg()


class Layer(nn.Module):
    """It is called from inside another module.

    Examples:
        >>> layer = Layer()
        >>> nn.Sequential(nn.Linear(2, 2), layer)(torch.ones(2))
    """

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(2))

    def forward(self, signal):
        """A method gets no figure.

        Examples:
            >>> Layer().forward(torch.ones(2))
        """
        return signal * self.gain


class Twice(torch.autograd.Function):
    """A custom function.

    Examples:
        >>> Twice.apply(torch.ones(2))
    """

    @staticmethod
    def forward(ctx, value):
        return value * 2


class Scorer:
    """Its instances can't be called.

    Examples:
        >>> Scorer().score(torch.ones(2))
    """

    def __init__(self):
        self.score(torch.ones(1))

    def score(self, sample):
        return sample.tanh()


def sketched(x):
    """Its first example is only a sketch.

        >>> x = load(...)

    Its skip ends where the next section begins.

        >>> # xdoctest: +SKIP
        >>> sketched(torch.ones(2).double(), 1)

    Examples:
        >>> sketched(torch.ones(2))
    """
    return x.sqrt()


def bare():
    """No example."""


def broken(x):
    """It fails.

    Examples:
        >>> broken(missing)
    """


def unused(x):
    """It is not called.

    Examples:
        >>> torch.ones(1, requires_grad=True).exp()
    """


def counted(x):
    """It has no gradient.

    Examples:
        >>> counted(torch.ones(2))
    """
    return x.argmax()


def own(x):
    """It has a block.

    BLOCK

    Examples:
        >>> own(torch.ones(2))
    """
    return x.cos()
'''
INNER = '''
FIVE = 5


def moved(x):
    """It sees the names of its own module.

    Examples:
        >>> lib.moved(torch.ones(FIVE))
    """
    return x.relu()
'''
CODE = "torch.ones(1, requires_grad=True).log()"
# By object: the leaves, the operations, and the arguments that were made to require grad.
EXPECTED = {
    "plain": (["pred", "target"], ["masked_fill", "sub"], "pred and target"),
    "written": (["x"], ["add", "sin"], ""),
    "weighted": (["p"], ["binary_cross_entropy"], "p"),
    "chain": (["x"], ["abs", "cos", "exp", "log", "neg", "sin", "tan"], "x"),
    "Layer": (["layer.gain", "signal"], ["mul"], ""),
    "Twice": (["value"], ["Twice"], "value"),
    "Scorer": (["sample"], ["tanh"], "sample"),
    "moved": (["x"], ["relu"], "x"),
    "sketched": (["x"], ["sqrt"], "x"),
    "own": (["leaf"], ["LogBackward0"], ""),
}
REASONS = [
    "lib.bare: no figure, because its docstring has no >>> example",
    "lib.broken: no figure, because its example raised NameError: name 'missing' is not defined (at: broken(",
    "lib.counted: no figure, because the call has no graph",
    "lib.unused: no figure, because its example never calls it",
]
COUNTS = "9 drawn, 1 with no example, 2 with no graph, 1 whose example failed"
SETTINGS = {"setup": "import torch\nWIDTH = 4", "autodoc": ["lib.*"], "path": ["."]}


def library_site(host, root, **settings):
    site = site_for(host, root, **{**SETTINGS, **settings})
    own = (
        f".. autograd-graph::\n\n       {CODE}"
        if host == "sphinx"
        else f"```autograd-graph\n    {CODE}\n    ```"
    )
    folder = "lib" if host == "sphinx" else "../lib"
    site.write(f"{folder}/__init__.py", f"{LIBRARY.replace('BLOCK', own)}\n__all__ = {ALL}")
    site.write(f"{folder}/inner.py", INNER)
    if host == "sphinx":
        with (site.root / "conf.py").open("a") as conf:
            conf.write("import os, sys\nsys.path.append(os.path.dirname(__file__))\nnumfig = True\n")
            conf.write(
                "extensions += ['sphinx.ext.autodoc', 'sphinx.ext.napoleon', 'sphinx.ext.autosummary']\n"
            )
            conf.write("autodoc_mock_imports = ['torch']\n")
        members = ", ".join(name for name in ALL if name != "moved")
        summary = ".. autosummary::\n   :toctree: api\n\n   moved"
        site.write("index.rst", f"API\n===\n\n.. automodule:: lib\n   :members: {members}\n\n{summary}")
    else:
        site.write("index.md", "# API\n\n::: lib")
        config = root / "mkdocs.yml"
        handler = "mkdocstrings: {handlers: {python: {paths: [.], options: {show_source: false}}}}"
        text = config.read_text()
        config.write_text(
            text.replace("plugins: [", f"plugins: [{handler}, ")
            if host == "mkdocs"
            else f"{text}\nplugins: [{handler}]"
        )
    return site


ALL = [*EXPECTED, "bare", "broken", "counted", "unused"]


def figures_of(site):
    pages = [site.page(), *([site.page("api/lib.moved")] if type(site) is Site else [])]
    figures = [figure for page in pages for figure in page.select("figure.gradviz")]
    found = {figure.find_previous(id=re.compile(r"^lib\.\w+$"))["id"][4:]: figure for figure in figures}
    assert len(found) == len(figures)
    return found


def shown(figure):
    remark = re.search(r"For this figure, requires_grad was set on (.*?)\.", figure.text)
    operations = [name for name in names(figure, "op") if not name.lower().startswith("accumulate")]
    return names(figure, "leaf"), operations, remark[1] if remark else ""


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", "zensical"])
def test_each_example_gets_a_figure_or_a_reason(tmp_path, host):
    site = library_site(host, tmp_path)
    build = site.build(
        *{"sphinx": ["-W", "-v"], "mkdocs": ["--strict", "-v"], "zensical": ["--strict"]}[host]
    )
    log = build.output + build.warnings
    assert build.status == 0, log
    figures = figures_of(site)
    assert {name: shown(figure) for name, figure in figures.items()} == EXPECTED
    assert labels(figures["plain"], "output") == [["output", "(4,)"]]
    assert names(figures["written"], "input") == ["shift"]
    assert set(names(figures["weighted"], "input")) == {"tensor", "weight"}
    assert not site.page().select(".gradviz-error")
    assert f"autograd graphs of examples: {COUNTS}" in log
    assert [reason for reason in REASONS if reason not in log] == []

    assert "1 / 0" in figures["plain"].find_previous("pre").text
    assert figures["plain"].find_next(string=re.compile("After the example"))
    assert figures["written"].select("[data-sideways]")
    assert not figures["chain"].select("[data-sideways]")

    # Failures are cached too, and prose is no part of an example.
    library = next(tmp_path.rglob("lib/__init__.py"))
    library.write_text(library.read_text().replace("Only the call is drawn.", "Only the call.\n\n    More."))
    warm = site.build()
    assert warm.summary == "0 ran, 13 from the cache, 0 failed"
    assert COUNTS in warm.output + warm.warnings


@pytest.mark.parametrize("host", ["sphinx", pytest.param("mkdocs", marks=pytest.mark.long)])
def test_collapse_options_and_a_glob_that_matches_nothing(tmp_path, host):
    options = {"collapse": True, "direction": "down", "show_grads": True, "caption": "<b>"}
    site = library_site(host, tmp_path, autodoc=["lib.written", "lib.wirtten*"], autodoc_options=options)
    page = page_text(host, [("", {"collapse": "", "include-source": ""}, CODE)])
    site.write(page_file(host).replace("index", "block"), page)
    warnings = site.build().warnings
    figure = site.page("block").select_one("details:not([open]) figure.gradviz")
    assert figure.find_previous_sibling().text.strip() == CODE

    assert '"lib.wirtten*" in the "autodoc" setting matches no class or function' in warnings
    assert warnings.count('"autodoc"') == 1
    figures = figures_of(site)
    assert figures.keys() == {"written", "own"}
    figure = figures["written"]
    assert (figure.parent.name, figure.parent.has_attr("open"), figure.figcaption.text) == (
        "details",
        False,
        "<b>",
    )
    assert not figure.select("[data-sideways]")
    assert labels(figure, "leaf")[0][-1].startswith("grad [-0.9117")  # cos(e)

    if host == "sphinx":
        assert site.build(builder="latex").status == 0
        tex = next((site.out / "latex").glob("*.tex")).read_text()
        assert len(re.findall(r"\{\{autograd-\w+\}\.pdf\}", tex)) == 2

        # A cache that is out of date is the site's fault, and not the example's.
        library = site.root / "lib/__init__.py"
        library.write_text(library.read_text().replace("x.sin() + shift", "x.sin() - shift"))
        assert site.build(env={"GRADVIZ_EXECUTE": "never"}).warnings.count("This block has to run") == 1
        marked = {name: bool(own.select(".gradviz-outdated")) for name, own in figures_of(site).items()}
        assert marked == {"written": True, "own": False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "y"}, '"output" does not apply'),
        ({"colapse": 1}, '"collapse"'),
        ("a", "must be a mapping"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=f"autodoc_options.*{message}"):
        read_settings({"autodoc_options": options}, tmp_path, tmp_path)


def test_boxes_light_the_shown_line_that_led_into_the_package(tmp_path):
    (tmp_path / "steps.py").write_text(
        "def inner(v):\n    return v.exp()\ndef outer(v):\n    return inner(v).sin()"
    )
    body = (
        "from steps import inner, outer\nw = torch.ones(1, requires_grad=True)\n"
        "a = outer(w)\nb = inner(a)\nb.cos()"
    )
    (result,) = run_blocks(tmp_path, [block(tmp_path, body, include_source=True)]).results
    rows = sorted((box["data-rows"], box.find("text").text) for box in picture(result).select("[data-rows]"))
    assert rows == [
        ("2", "ExpBackward0"),
        ("2", "SinBackward0"),
        ("3", "ExpBackward0"),
        ("4", "CosBackward0"),
    ]
