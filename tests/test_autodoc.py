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
    """One statement.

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


class Gate(nn.Module):
    """It has no example, and gets arguments."""

    def __init__(self, width):
        super().__init__()
        self.score = nn.Linear(width, width)

    def forward(self, x):
        return x * self.score(x).sigmoid()


class InBlock(Gate):
    """A gate.

    .. code-block:: python

        y = InBlock(2)(torch.ones(2))
    """


class InFence(Gate):
    """A gate.

    ```python
    y = InFence(2)(torch.ones(2))
    ```
    """


class InLiteral(Gate):
    """A gate.

    Examples::

        y = InLiteral(2)(torch.ones(2))
    """


class InInit(Gate):
    def __init__(self):
        """
        >>> InInit()(torch.ones(2))
        """
        super().__init__(2)


class InForward(Gate):
    """A gate."""

    def forward(self, x):
        """
        >>> InForward(2)(torch.ones(2))
        """
        return super().forward(x)


def headless(x):
    """Examples:
    >>> headless(torch.ones(2))
    """
    return x.sin()


def gate(width):
    """It returns a module."""
    return Gate(width)


def lacking(x, scale):
    """Nothing gives it a scale."""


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
GATES = ["Gate", "InBlock", "InFence", "InLiteral", "InInit", "InForward", "gate"]
# By object: the tensors with a gradient, and a text of one of the boxes.
EXPECTED = {
    "plain": (["pred"], "pred \N{MINUS SIGN} target"),
    "written": (["shift", "x"], "sin(x) + shift"),
    "weighted": (["p"], "binary_cross_entropy"),
    "chain": (["x"], "tan(cos(sin(x)))"),
    "Layer": (["signal"], "signal · gain"),
    "Scorer": (["sample"], "tanh"),
    "moved": (["x"], "relu"),
    "sketched": (["x"], "sqrt"),
    "headless": (["x"], "sin"),
    "own": (["leaf"], "LogBackward0"),
    **dict.fromkeys(GATES, (["x"], "Linear")),
}
REASONS = [
    'lib.bare: no figure, because it has no example, and no glob of "autodoc_arguments" matches it',
    "lib.broken: no figure, because its example raised NameError: name 'missing' is not defined (at: broken(",
    "lib.counted: no figure, because the call has no graph",
    "lib.unused: no figure, because its example never calls it",
    "lib.Twice: no figure, because its figure would only repeat its name",
    'lib.lacking: no figure, because "autodoc_arguments" does not give it scale',
]
COUNTS = (
    "16 drawn, 1 with no example, 2 with no graph, 1 whose example failed, 1 with arguments missing, 1 that "
    "would only repeat their name. Most often missing: scale (1)"
)
SETTINGS = {"setup": "import torch\nWIDTH = 4", "autodoc": ["lib.*"], "path": ["."]}
ARGUMENTS = {"lib.[Gg]ate": "width=3, x=torch.ones(3)", "lib.lacking": "x=1", "lib.gate": "width=WIDTH - 1"}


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
            conf.write("autodoc_mock_imports = ['torch']\nsuppress_warnings = ['docutils']\n")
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


ALL = [*EXPECTED, "bare", "broken", "counted", "unused", "Twice", "lacking"]


def figures_of(site):
    pages = [site.page(), *([site.page("api/lib.moved")] if type(site) is Site else [])]
    figures = [figure for page in pages for figure in page.select("figure.gradviz")]
    found = {figure.find_previous(id=re.compile(r"^lib\.\w+$"))["id"][4:]: figure for figure in figures}
    assert len(found) == len(figures)
    return found


def shown(figure, part):
    """The tensors with a gradient, and the part if a box has it."""
    texts = [" ".join(rows) for rows in labels(figure, "node")]
    return names(figure, "leaf"), part if any(part in text for text in texts) else texts


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", "zensical"])
def test_each_example_gets_a_figure_or_a_reason(tmp_path, host):
    options = {"lib.[Gg]ate": {"table": True}, "caption": "Drawn.", "lib.gate": {"table": False}}
    site = library_site(host, tmp_path, autodoc_arguments=ARGUMENTS, autodoc_options=options)
    build = site.build(
        *{"sphinx": ["-W", "-v"], "mkdocs": ["--strict", "-v"], "zensical": ["--strict"]}[host]
    )
    log = build.output + build.warnings
    assert build.status == 0, log
    figures = figures_of(site)
    assert {name: shown(figure, EXPECTED[name][1]) for name, figure in figures.items()} == EXPECTED
    assert labels(figures["plain"], "output") == [["output", "(4,)"]]
    assert names(figures["plain"], "input") == ["mask", "target"]
    assert "Made with gate(width=WIDTH - 1).eval()(x=torch.ones(3))." in figures["gate"].text
    assert [table.find_previous("figure") for table in site.page().select(".gradviz-table")] == [
        figures["Gate"]
    ]
    assert not site.page().select(".gradviz-error")
    assert f"autograd graphs of examples: {COUNTS}" in log
    assert [reason for reason in REASONS if reason not in log] == []

    assert "1 / 0" in figures["plain"].find_previous("pre").text
    assert figures["plain"].find_next(string=re.compile("After the example"))

    # Failures are cached too, and prose is no part of an example.
    library = next(tmp_path.rglob("lib/__init__.py"))
    library.write_text(library.read_text().replace("Only the call is drawn.", "Only the call.\n\n    More."))
    warm = site.build()
    assert warm.summary == "0 ran, 22 from the cache, 0 failed"
    assert COUNTS in warm.output + warm.warnings


@pytest.mark.parametrize("host", ["sphinx", pytest.param("mkdocs", marks=pytest.mark.long)])
def test_collapse_options_and_a_glob_that_matches_nothing(tmp_path, host):
    options = {"collapse": True, "direction": "down", "show_grads": True, "caption": "<b>"}
    options["lib.plain"] = {"table": True}
    chosen, arguments = ["lib.written", "lib.wirtten*"], {"lib.written": "shfit=1"}
    site = library_site(host, tmp_path, autodoc=chosen, autodoc_options=options, autodoc_arguments=arguments)
    page = page_text(host, [("", {"collapse": "", "include-source": ""}, CODE)])
    site.write(page_file(host).replace("index", "block"), page)
    warnings = site.build().warnings
    figure = site.page("block").select_one("details:not([open]) figure.gradviz")
    assert figure.find_previous_sibling().text.strip() == CODE

    assert '"lib.wirtten*" in the "autodoc" setting matches no class or function' in warnings
    assert '"lib.plain" in the "autodoc_options" setting matches no class or function' in warnings
    assert 'Nothing that "lib.written" matches takes "shfit"' in warnings
    assert warnings.count(" matches ") == 3
    figures = figures_of(site)
    assert figures.keys() == {"written", "own"}
    figure = figures["written"]
    assert (figure.parent.name, figure.parent.has_attr("open"), figure.figcaption.text) == (
        "details",
        False,
        "<b>",
    )
    assert not figure.select("[data-sideways]")
    assert labels(figure, "leaf")[1][-1].startswith("grad [-0.9117")  # cos(e)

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
        ({"lib.*": {"colapse": 1}}, '"lib.*": There is no option'),
        ({"lib.*": True}, "needs a mapping of options"),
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
