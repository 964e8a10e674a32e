"""Real sphinx-gallery builds."""

import importlib
import json
import re
import shutil
import textwrap
import zipfile

import pytest
from PIL import Image

from sites import REPOSITORY, Site, labels, line_of, names

CONF = """
extensions += ["sphinx_gallery.gen_gallery"]
numfig = True
sphinx_gallery_conf = {"reset_argv": "helpers.arguments", %s}
import os, sys
sys.path.append(os.path.dirname(__file__))
"""
HEAD = '"""\nTitle\n=====\n"""\nimport sys, torch\nprint("run", *sys.argv[1:], file=open("runs.txt", "a"))\n'
SCRIPTS = {
    "rules": """
        w = torch.tensor([2.0], requires_grad=True)
        calls = []
        w.register_hook(calls.append)
        a = w.exp()
        b = w.sin()

        # %%
        # .. autograd-graph::
        #    :name: last
        #    :include-source:
        #
        # .. autograd-graph::
        #    :name: chosen
        #    :output: a * torch.rand(1)
        #    :caption: The *other*
        #       one.
        #
        # :numref:`chosen` has :gradviz:node:`an input <last:w>`, as :ref:`the other <last>` has.
        # An example, and a block of its own:
        #
        # .. code-block:: rst
        #
        #    .. autograd-graph::
        #       :output: nothing
        #
        # .. autograd-graph::
        #    :name: own
        #    :include-source:
        #
        #    v = torch.ones(1, requires_grad=True).tan()

        print("hooks", len(calls))
        (w * 3).sum().backward()
        print(w.grad)

        # %%
        # .. autograd-graph::
        #    :name: dropped
        #    :show-grads:

        print("watched", sys.gettrace() is not None, torch._C._len_torch_function_stack())
        """,
    "torchviz": """
        import matplotlib.pyplot as plt
        import torchviz
        from gradviz_core import draw, make_dot
        w = torch.ones(2, requires_grad=True)
        print("watched", sys.gettrace() is not None, torch._C._len_torch_function_stack())
        make_dot(w.exp(), {"w": w}, show_saved=True)
        # %%
        torchviz.make_dot(w.cos())
        # %%
        draw(w.tan(), caption="<b>*a*</b>")
        # %%
        _ = plt.figure(facecolor="red")
        """,
}
FAULTS = """
    # %%
    w = torch.ones(2, requires_grad=True)
    # %%
    # .. autograd-graph::
    #    :output: missing
    #
    # .. autograd-graph::
    #    :seed: 3
    #
    # .. autograd-graph::
    #    :caption: Good
    #    :show-valus:
    #
    # .. autograd-graph::
    #
    #    1 / 0

    y = w.exp()
    # sphinx_gallery_defer_figures
    # %%
    # .. autograd-graph::
    #    :name: deferred

    y = w.sin()
    # %%
    # .. autograd-graph::
    #    :name: good

    raise KeyError("mine")
    # %%
    # .. autograd-graph::
    #    :name: after
    """


def gallery(root, scripts, more=""):
    site = Site(root / "docs")
    site.configure(CONF % more)
    site.write("helpers.py", "def arguments(conf, script):\n    return ['--theirs']")
    site.write("index.rst", ".. toctree::\n\n   auto_examples/index")
    shutil.copytree(REPOSITORY / "docs/example/gallery/examples", root / "examples")
    for name, text in scripts.items():
        site.write(f"../examples/plot_{name}.py", HEAD + textwrap.dedent(text))
    return site


def page_of(site, name):
    return site.page(f"auto_examples/plot_{name}")


def printed(page):
    return "".join(output.text for output in page.select(".sphx-glr-script-out"))


def runs(site):
    return (site.root.parent / "examples/runs.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    importlib.import_module("matplotlib.font_manager")  # On a busy machine, its first import prints a notice.
    site = gallery(tmp_path_factory.mktemp("gallery"), SCRIPTS)
    build = site.build("-W")
    assert (build.status, build.warnings) == (0, "")
    return site


def test_the_figures_numbers_are_those_that_the_page_prints(built):
    page = page_of(built, "regression")  # which sets no seed
    loss = re.search(r"loss (\S+)", printed(page))[1]
    (value,) = (line for line in labels(page.select_one("#forward"), "output")[0] if "value" in line)
    assert float(value.split()[-1]) == pytest.approx(float(loss), rel=0.02)
    assert runs(built) == ["run --theirs"] * 2


def test_a_directive_follows_the_rules_for_a_block(built):
    page = page_of(built, "rules")
    operations = {f["id"]: set(names(f, "op")) - {"AccumulateGrad"} for f in page.select("figure.gradviz")}
    assert operations == {
        "last": {"SinBackward0"},
        "chosen": {"ExpBackward0", "MulBackward0"},
        "own": {"TanBackward0"},
        "dropped": {"MulBackward0", "SumBackward0"},
    }
    assert page.select_one("#chosen figcaption em").text == "other"
    assert "b = w.sin()" in page.select_one("#last").find_previous_sibling().text
    assert "grad [3]" in labels(page.select_one("#dropped"), "leaf")[0]
    assert "hooks 0" in printed(page)


def test_recording_lasts_only_as_long_as_a_figure_needs_it(built):
    assert "watched False 0" in printed(page_of(built, "rules"))
    assert "watched False 0" in printed(page_of(built, "torchviz"))


def test_a_last_drawing_is_a_figure(built):
    page = page_of(built, "regression")
    assert page.select_one("#network .caption-text").text == "A small network."
    number = page.select_one("#network .caption-number").text.strip()
    assert page.select_one('a[href="#network"] .std-numref').text == number
    assert len(page.select('[href*="gradviz.css"], [src*="gradviz.js"]')) == 2
    assert not page.select("div.body style, div.body script:not([type])")

    page = page_of(built, "torchviz")
    ours, theirs, drawn = page.select("figure.gradviz")
    assert (names(ours, "leaf"), len(ours.select(".gradviz-saved"))) == (["w"], 1)
    assert "CosBackward0" in names(theirs, "op")
    assert drawn.select_one(".caption-text").text == "<b>*a*</b>"
    assert "Digraph" not in printed(page)


def test_the_first_figure_is_the_thumbnail_unless_there_is_a_plot(built):
    images = built.root / "auto_examples/images"
    assert (images / "sphx_glr_plot_regression_001.png").is_file()
    assert not page_of(built, "regression").select("img.sphx-glr-single-img")
    with Image.open(images / "thumb/sphx_glr_plot_torchviz_thumb.png") as plot:
        assert plot.convert("RGB").getpixel((200, 140)) == (255, 0, 0)


def test_the_readers_notebook_has_no_directive(built):
    downloads = built.out / "html/_downloads"
    copies = [path.read_bytes() for path in downloads.glob("*/plot_rules.ipynb")]
    for name in ("plot_rules.zip", "auto_examples_jupyter.zip"):
        copies += [zipfile.ZipFile(path).read("plot_rules.ipynb") for path in downloads.glob(f"*/{name}")]
    assert len(copies) == 3
    assert len(set(copies)) == 1
    texts = ["".join(c["source"]) for c in json.loads(copies[0])["cells"] if c["cell_type"] == "markdown"]
    assert " ".join(texts[1].split()) == (
        "The figure on the web page has an input, as the other has. "
        "An example, and a block of its own: ```rst .. autograd-graph:: :output: nothing ``` "
        "```python v = torch.ones(1, requires_grad=True).tan() ```"
    )
    assert len(texts) == 2


def test_figures_last_through_builds_that_run_nothing(built):
    before = page_of(built, "regression").select("figure.gradviz")
    assert built.build("-W", "-E").status == built.build("-W", builder="latex").status == 0
    assert page_of(built, "regression").select("figure.gradviz") == before
    tex = next((built.out / "latex").glob("*.tex")).read_text()
    assert len(re.findall(r"\{\{autograd-\w+\}\.pdf\}", tex)) == 10
    assert r"\caption{A small network.}" in tex
    assert len(runs(built)) == 2


@pytest.mark.long
def test_faults_in_parallel_workers(tmp_path):
    site = gallery(tmp_path, {"faults": FAULTS}, '"parallel": 2, "only_warn_on_example_error": True')
    warnings = site.build().warnings
    script = (tmp_path / "examples/plot_faults.py").read_text()
    for part, offset, message in [
        (":output: missing", -1, 'The "output" option, missing, raised NameError'),
        (":seed:", -1, '"seed" is an option for code that runs in a worker'),
        (":show-valus:", 0, 'There is no option "show-valus"'),
        ("1 / 0", 0, "ZeroDivisionError"),
        (":name: deferred", -1, "A directive with no source and no body"),
    ]:
        assert re.search(rf"plot_faults.py:{line_of(script, part) + offset}: WARNING: .*{message}", warnings)
    assert len(re.findall(r"plot_faults.py:[0-9]+: WARNING", warnings)) == 5
    page = page_of(site, "faults")
    assert "SinBackward0" in names(page.select_one("#good"), "op")
    assert "did not run" in page.select_one("#after").text
    assert len(page_of(site, "regression").select("figure.gradviz svg")) == 3


@pytest.mark.long
def test_a_script_runs_again_when_a_default_needs_more_of_it(tmp_path):
    script = "y = torch.ones(1, requires_grad=True) * 7\n# %%\n# .. autograd-graph::\n#    :name: y\n"
    site = gallery(tmp_path, {"one": script}, '"ignore_pattern": "regression"')
    assert site.build("-W", "-D", "plot_gallery=0").status == 0
    assert "did not run" in page_of(site, "one").select_one("#y").text
    assert site.build("-W").status == 0
    with (site.root / "conf.py").open("a") as conf:
        conf.write('gradviz_defaults = {"show-values": True}')
    assert site.build("-W").status == 0
    assert "value [7]" in labels(page_of(site, "one"), "output")[0]
    assert len(runs(site)) == 2


HOOKS = """
\"\"\"
Hooks
=====
\"\"\"
import torch
norm, seen = torch.nn.BatchNorm1d(1), []
hidden = torch.ones(2, 1, requires_grad=True) * 3
hidden.register_hook(seen.append)
scores = hidden * 5

# %%
# .. autograd-graph::
#    :show-grads:
#    :output: norm(scores) + scores

scores[0].backward()
print("SEEN", [grad.flatten().tolist() for grad in seen], int(norm.num_batches_tracked))
"""


def test_a_figure_changes_nothing_that_the_script_prints(site):
    conf = '{"examples_dirs": "../examples", "gallery_dirs": "auto", "image_scrapers": ()}'
    site.configure(f'extensions += ["sphinx_gallery.gen_gallery"]\nsphinx_gallery_conf = {conf}')
    site.write("index.rst", ".. toctree::\n\n   auto/index\n")
    site.write("../examples/GALLERY_HEADER.rst", "Gallery\n=======\n")
    site.write("../examples/plot_hooks.py", HOOKS)
    assert site.build("-W").status == 0
    page = site.page("auto/plot_hooks")
    assert "SEEN [[5.0, 0.0]] 0" in page.text
    assert page.select("svg .gradviz-grad")
