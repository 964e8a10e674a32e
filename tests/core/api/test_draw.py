"""draw()."""

import gc
import json
import random
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import pytest
import torch
from bs4 import BeautifulSoup

from gradviz_core import draw
from gradviz_core.recording.pytorch import autograd
from sites import DEADLINE, labels, names


def shown(drawing):
    ElementTree.fromstring(drawing._repr_svg_())
    return BeautifulSoup(drawing._repr_svg_(), "html.parser")


def test_names_come_from_the_caller():
    layer = torch.nn.Linear(2, 2)
    x = torch.ones(1, 2)
    y = layer(x)
    svg = shown(draw(y, show_saved=True))
    assert [names(svg, kind) for kind in ("leaf", "saved", "output")] == [
        ["layer.bias", "layer.weight"],
        ["x"],
        ["y"],
    ]
    assert repr(draw(y)) == "<Autograd graph of y, from layer.bias and layer.weight through 2 operations>"


def test_save(tmp_path):
    drawing = draw(torch.ones(2, requires_grad=True).sin())
    drawing.save(str(tmp_path / "new/graph.SVG"))
    assert (tmp_path / "new/graph.SVG").read_text() == drawing._repr_svg_()
    assert "var(" not in drawing._repr_svg_()  # many viewers lack custom properties
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        drawing.save(tmp_path / "graph.jpg")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"seed": 1}, "option for the code of a block"),
        ({"show_save": True}, "show-saved"),
        ({}, "no autograd graph"),
    ],
)
def test_refusals(options, expected):
    with pytest.raises(ValueError, match=expected):
        draw(torch.ones(2), **options)


def test_a_drawing_keeps_no_tensor_alive():
    tensors = [torch.ones(2, requires_grad=True)]
    drawing, ref = draw(tensors[0].sin()), weakref.ref(tensors[0])
    tensors.clear()
    gc.collect()
    assert ref() is None
    assert "1 operation>" in repr(drawing)


def test_a_deep_graph_is_freed_without_a_crash():
    code = (
        "import torch, gradviz_core\ny = torch.ones(1, requires_grad=True)\n"
        "for _ in range(100_000): y = y.neg()\nprint(gradviz_core.draw(y))\ndel y\nprint('freed')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=DEADLINE)
    assert (done.returncode, done.stdout.split()[-3:]) == (0, ["100000", "operations>", "freed"])


def test_a_torch_that_cannot_show_saved_tensors_safely(monkeypatch):
    monkeypatch.setattr(autograd, "CAN_READ_SAVED", False)
    y = torch.ones(2, requires_grad=True).exp()
    with pytest.warns(UserWarning, match="lacks saved tensors"):
        svg = shown(draw(y, show_saved=True))
    assert labels(svg, "output") == [["y", "(2,)"]]


def test_the_html_stands_alone_and_holds_the_inner_pictures():
    y = torch.ones(2, requires_grad=True)
    for name in random.Random(0).choices(["sin", "cos", "exp", "tanh", "neg"], k=60):
        y = getattr(y, name)()
    html = BeautifulSoup(draw(y, caption="<b>")._repr_html_(), "html.parser")
    assert (html.select("[src]:not([src^='data:']), [href]"), html.figcaption.text) == ([], "<b>")
    assert len(html.find_all("script", type=False)) == 1
    inner_pictures = json.loads(html.template.script.string)
    assert "Backward0" in inner_pictures[int(html.select_one("[data-inside]")["data-inside"])][0]


def test_a_notebook_display_starts_one_graphviz(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or popen(*a, **k))
    drawing = draw(torch.ones(2, requires_grad=True).sin())
    assert "SinBackward0" in drawing._repr_html_()
    assert "SinBackward0" in drawing._repr_svg_()
    assert len(started) == 1
