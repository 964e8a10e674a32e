"""Only a label's width, and where it can be broken, reach the folding and the layout."""

import re
import unicodedata
from contextlib import closing

import pytest

from batches import run_cases
from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.drawing.scene import breaking, labels
from networks import network
from small_models import CASES

COMPARED = """
def net(*middle):
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), *middle, nn.MaxPool2d(2), nn.Conv2d(4, 2, 2))
plain, other, x = net(nn.Conv2d(4, 4, 2, 2)), net(nn.Conv2d(4, 4, 1, 2), nn.Tanh()), torch.ones(1, 3, 8, 8)
"""
WAYS = {
    "model": {"detail": "modules", "depth": 3},
    "fitted": {"legend": True},
    "gradients": {"show_grads": True, "show_values": True},
    "operations": {"detail": "ops", "show_saved": True, "show_memory": True},
}
_PRIVATE_USE = 0xE000
_TEXT = re.compile(r'(?: xml:space="preserve"|(?<=>)[^<\n]+)')


def in_cipher(text):
    """The same width, with no character that anything could look for. Equal texts stay equal."""

    def cipher(character):
        is_wide = unicodedata.east_asian_width(character) in "WF"
        is_kept = ord(character) >= _PRIVATE_USE or is_wide or character == " "
        return character if is_kept else chr(0xF0000 + ord(character))

    return "".join(map(cipher, text))


def plain(text):
    return "".join(chr(ord(character) % 0xF0000) for character in text)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    asked = {"show-grads": "", "show-values": ""}
    cases = CASES | {seed: (network(seed), asked) for seed in range(8)}
    cases["compared"] = COMPARED, asked | {"compare": "plain(x), other(x)"}
    results = run_cases(tmp_path_factory.mktemp("rewording"), cases, pictures=False)
    return {case: result.graph for case, result in results.items()}


def drawn(graphs, options):
    """All the SVGs and the names of each graph that suits the options."""
    figures = {}
    with closing(Renderer()) as renderer:
        for case, graph in graphs.items():
            is_too_large = options.detail == "ops" and len(graph.nodes) > 120
            if is_too_large or (options.show_grads and "grads" not in graph.recorded):
                continue
            panels = renderer.picture(graph, options, inner_pictures=options.legend).panels
            figures[case] = "".join(
                part.svg + part.names for panel in panels for part in (panel, *panel.inner_pictures)
            )
    return figures


@pytest.mark.parametrize("way", WAYS)
def test_other_words_of_the_same_width_change_nothing_else(graphs, way, monkeypatch):
    before = drawn(graphs, Options(**WAYS[way]))
    monkeypatch.setattr(labels, "printable", in_cipher)  # every label and heading is made through it
    monkeypatch.setattr(
        breaking, "breaks", lambda text, tier, breaks=breaking.breaks: breaks(plain(text), tier)
    )
    formula_breaks = breaking.formula_breaks
    monkeypatch.setattr(breaking, "formula_breaks", lambda text: formula_breaks(plain(text)))
    after = drawn(graphs, Options(**WAYS[way]))
    assert "compared" in before
    for case, figure in after.items():
        assert re.findall(r"<text[^>]*>([^<]*[!-;=-~][^<]*)<", figure) == [], case
        assert _TEXT.sub("", figure) == _TEXT.sub("", before[case]), case
