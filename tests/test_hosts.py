"""The same blocks give the same pictures wherever they are written."""

import re
import shutil

import pytest

from gradviz_core.config.options import OPTIONS
from gradviz_core.config.settings import SETTINGS
from sites import REPOSITORY, MarkdownSite, Site, labels, page_file, page_text, site_for

# Between them they use every source and every option.
BLOCKS = [
    (
        "",
        {"context": "a", "nofigs": "", "seed": "5"},
        "w = torch.ones(int(torch.randint(2, 99, ())), requires_grad=True)",
    ),
    (
        "",
        {
            "context": "a",
            "output": "y.sum(-1)",
            "show-attrs": "",
            "max-attr-chars": "5",
            "direction": "right",
        },
        "for _ in range(2):\n    y = w.softmax(-1)",
    ),
    (
        "model.py",
        {"start-after": "begin", "end-before": "finish", "include-source": "", "depends": "model.py"},
        "v.exp()",
    ),
    (
        "/model.py:build",
        {
            "name": "main",
            "caption": "The *main* one",
            "alt": "Alt",
            "align": "left",
            "width": "40%",
            "class": "x",
        },
        "",
    ),
    (
        "library:build",
        {"theme": "classic", "detail": "full", "timeout": "99", "show-saved": "false", "height": "20cm"},
        "",
    ),
    ("", {"allow-empty": ""}, ">>> torch.ones(2)\ntensor([1., 1.])"),
    ("graph.json", {"collapse": ""}, ""),
    (
        "",
        {"compare": "x.sin(), x.cos()", "show-output": ""},
        "x = torch.ones(2, requires_grad=True)\nprint('<b>*2*</b>')",
    ),
    ("", {"raises": "RuntimeError"}, "torch.ones(2, requires_grad=True).exp() @ torch.ones(3)"),
    (
        "model.py:build",
        dict.fromkeys(["show-inputs", "show-values", "show-grads", "show-flags", "show-memory", "legend"], "")
        | {"show-flops": "", "table": ""}
        | {"arrows": "backward", "labels": "forward", "highlight": "weight", "expect": "weight, not relu"}
        | {"notes": "weight: A *slope*", "hide": "AccumulateGrad", "footer": "false"}
        | {"colors": "dark", "background": "none", "dpi": "300"},
        "",
    ),
    (
        "",
        {"depth": "1", "show-frozen": "false", "expand": "PReLU", "focus": "net.1"},
        "from torch import nn\nnet = nn.Sequential(nn.ELU(), nn.Sequential(nn.PReLU()))\nnet(torch.ones(2))",
    ),
    (
        "",
        {"rename": r"x: $\hat{x}_t$ & <b>", "group": "Linear, ELU: Step 1", "fill": "Step 1: norm"}
        | {"fold": "net.3", "keep": "Dropout", "dims": "B=2, 2C=6"}
        | dict.fromkeys(["show-names", "show-params"], "false")
        | {"show-shapes": "true", "insets": "false", "title": "$f$ of x"},
        "from torch import nn\nx, last = torch.ones(2, 3), nn.Sequential(nn.Tanh(), nn.PReLU())\n"
        "net = nn.Sequential(nn.Linear(3, 6), nn.ELU(), nn.Dropout(), last)\nnet(x)",
    ),
]
MODEL = "def build():\n    return torch.nn.PReLU()(torch.ones(2))\n"
MODEL += "# begin\nv = torch.ones(2, requires_grad=True)\n# finish\n"


def settings(dot):
    return {
        "setup": "import torch",
        "defaults": {"show-saved": True},
        "path": ["LIBRARY"],
        "execute": "auto",
        "cache_dir": "kept",
        "jobs": 2,
        "memory_limit": 2000,
        "dot": dot,
        "start_method": "auto",
    }


def build(root, host, written):
    site = site_for(host, root, **{**written, "path": [str(root / "library")]})
    site.write(page_file(host), page_text(host, BLOCKS))
    site.write("model.py", MODEL)
    site.write("../library/library.py", "import torch\n" + MODEL)
    shutil.copy(REPOSITORY / "tests/data/graph_v1.json", site.root / "graph.json")
    done = site.build("--strict" if isinstance(site, MarkdownSite) else "-W")
    assert done.status == 0, done.warnings
    assert list(root.glob("**/kept/runs/*.json"))
    page = site.page()
    assert [printed.text for printed in page.select(".gradviz-printed")] == ["<b>*2*</b>"]
    assert [title.text for title in page.select(".gradviz-panel > p")] == ["x.sin()", "x.cos()"]
    assert page.select_one("p.gradviz-raised").text.startswith("RuntimeError: inconsistent tensor size")
    assert (
        len(
            [
                code
                for code in page.select("pre")
                if code.text.strip() == "v = torch.ones(2, requires_grad=True)\n\nv.exp()"
            ]
        )
        == 1
    )
    return [
        (
            sorted(set(figure["class"]) - {"align-default"}),
            figure.get("id"),
            figure.figcaption and (figure.figcaption.text.strip().rstrip("¶"), figure.figcaption.em.text),
            str(figure.svg),
        )
        for figure in page.select("figure.gradviz")
    ]


def test_every_option_and_setting_is_tried():
    assert {name for _, options, _ in BLOCKS for name in options} == set(OPTIONS)
    in_test_autodoc = {"autodoc", "autodoc_options", "autodoc_arguments"}
    assert {*settings(None), *in_test_autodoc} == set(SETTINGS)


def test_every_host_gives_the_same_figures(tmp_path):
    written = settings(shutil.which("dot"))
    expected = build(tmp_path / "sphinx", "sphinx", written)
    assert len({svg for *_, svg in expected}) == len(BLOCKS) - 1
    assert expected[2][:3] == (["align-left", "gradviz", "x"], "main", ("The main one", "main"))
    for host in ("myst", "colons", "mkdocs", "properdocs", "zensical"):
        assert build(tmp_path / host, host, written) == expected, host


@pytest.mark.parametrize("tool", ["sphinx", "mkdocs", "zensical"])
def test_the_example_package(tmp_path, tool):
    site = Site(tmp_path / "docs") if tool == "sphinx" else MarkdownSite(tmp_path / "docs", tool)
    shutil.copytree(
        REPOSITORY / "docs/example" / tool.replace("zensical", "mkdocs"), tmp_path, dirs_exist_ok=True
    )
    if tool != "sphinx":
        site.write("../mkdocs.yml", (tmp_path / "mkdocs.yml").read_text() + "site_dir: out/html\n")
    done = site.build("-W" if tool == "sphinx" else "--strict")
    assert done.status == 0, done.warnings
    gate, scale = site.page().select("figure.gradviz")
    assert labels(gate, "leaf") == [["weight", "(4, 4)"], ["x", "(2, 4)"]]
    assert labels(scale, "leaf") == [["scale.gain", "scalar"]]
    assert any(">>> y.shape\ntorch.Size([2, 4])" in code.text for code in site.page().select("pre"))


@pytest.mark.parametrize("host", ["sphinx", "mkdocs"])
def test_a_false_claim_or_error_fails_every_strict_build(tmp_path, host):
    site, code = site_for(host, tmp_path, setup="import torch"), "torch.ones(1, requires_grad=True).exp()"
    claims = ["sin", "not exp", "not epx"]
    blocks = [("", {"expect": claim}, code) for claim in claims]
    blocks += [("", {"raises": "KeyError"}, body) for body in (code, "1 / 0")]
    site.write(page_file(host), page_text(host, blocks))
    for _ in range(2):
        done = site.build("-W", "--keep-going") if host == "sphinx" else site.build("--strict")
        assert done.status != 0
        assert (done.warnings.count("is false"), done.warnings.count("Near names: exp")) == (2, 1)
        assert re.findall(r"expects KeyError, (\w+)", done.warnings) == ["but", "not"]


@pytest.mark.parametrize("host", ["sphinx", "mkdocs"])
def test_notes_take_markup_and_one_that_names_nothing_fails_every_strict_build(tmp_path, host):
    site, code = site_for(host, tmp_path, setup="import torch"), "torch.ones(1, requires_grad=True).exp()"
    notes = "\nexp: It is *steep*,\nand <b>grows</b>.\nepx: Lost."
    site.write(page_file(host), page_text(host, [("", {"notes": notes}, code)]))
    for _ in range(2):
        done = site.build("-W", "--keep-going") if host == "sphinx" else site.build("--strict")
        assert done.status != 0
        assert re.search(r'index\.\w+:4.*"notes" names "epx".*Near names: exp', done.warnings)
    assert host == "sphinx" or site.build().status == 0
    first, second = site.page().select("figure.gradviz li.gradviz-note")
    assert (first.text.strip(), first.em.text) == ("It is steep, and <b>grows</b>.", "steep")
    assert (second.text.strip(), labels(site.page(), "number")) == ("Lost.", [["1"]])
