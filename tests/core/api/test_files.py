"""Files for papers and slides."""

import re
import resource
import signal
import subprocess
import sys

import pytest
import torch
from matplotlib.image import imread
from torch import nn

from geometry import parsed, words
from gradviz_core import draw
from models import MODELS
from sites import DEADLINE, REPOSITORY
from truth.verdict import function_of


def small(**options):
    return draw(torch.ones(2, requires_grad=True).exp(), **options)


def test_a_width_is_exact_and_the_picture_is_folded_for_it(tmp_path):
    model = nn.Transformer(8, 2, dim_feedforward=8, batch_first=True)
    for width in ("240pt", None):
        drawing = draw(model, torch.ones(1, 2, 8), torch.ones(1, 3, 8), width=width, caption="A <b> & c")
        drawing.save(tmp_path / f"{width}.svg")
    narrow, natural = (
        parsed((tmp_path / f"{width}.svg").read_text("utf-8")).svg for width in ("240pt", None)
    )
    assert narrow["width"] == "240pt"
    assert 12 * 240 / int(narrow["viewbox"].split()[2]) >= 7 > 12 * 240 / int(natural["width"])
    assert words(narrow).endswith("A <b> & c")


def test_a_width_in_pdf_and_png(tmp_path):
    drawing = small(width="2in", dpi=300)
    drawing.save(tmp_path / "a.pdf")
    drawing.save(tmp_path / "a.png")
    assert re.match(rb"(?s)%PDF-1.5.*MediaBox ?\[0 0 144 ", (tmp_path / "a.pdf").read_bytes())
    assert imread(tmp_path / "a.png").shape[1] == 600


def test_a_width_that_is_too_small_says_what_is_needed(tmp_path):
    with pytest.warns(UserWarning, match=r"the text is \d\.\d pt, .* give it a width of \d+pt"):
        small(width="1cm").save(tmp_path / "a.svg")


def tall(**options):
    layers = [layer for width in range(2, 14) for layer in (nn.Linear(width, width + 1), nn.Tanh())]
    model = nn.Sequential(*(nn.Sequential(*layers[at : at + 4], nn.Softmax(0)) for at in range(0, 24, 4)))
    return draw(model, torch.ones(2), insets=False, **options)


def printed(path):
    """The width and height of an SVG file in pt, and the size of its text."""
    svg = parsed(path.read_text("utf-8")).svg
    width, height = (float(svg[side].removesuffix("pt")) for side in ("width", "height"))
    return width, height, 12 * width / int(svg["viewbox"].split()[2])


@pytest.mark.parametrize("direction", ["down", "up", "right", "left"])
@pytest.mark.parametrize("width", ["400pt", None])
def test_a_picture_is_folded_to_fit_a_height_with_its_caption(tmp_path, direction, width):
    tall(direction=direction, width=width, height="3.5in", caption="Words. " * 20).save(tmp_path / "a.svg")
    wide, high, text = printed(tmp_path / "a.svg")
    assert high <= 252
    assert 7 <= text <= 12
    assert not width or wide == 400


@pytest.mark.parametrize(
    ("name", "shown"),
    [("resnet50", "conv3"), ("gpt2", "causal"), ("unet", "grow.0"), ("transformer", "MultiheadAttention")],
)
def test_known_models_fit_across_a_paper_and_a_slide_with_their_blocks(tmp_path, name, shown):
    source, body = MODELS[name]
    file, _, function = source.partition(":")
    code = f"{(REPOSITORY / f'docs{file}').read_text()}\n{function}()" if source else body
    for room in ((504, 250), (960, 540)):
        options = {"width": f"{room[0]}pt", "height": f"{room[1]}pt", "direction": "right"}
        draw(function_of(code, name), **options).save(tmp_path / "a.svg")
        wide, high, text = printed(tmp_path / "a.svg")
        assert (wide, high <= room[1], text >= 7) == (room[0], True, True)
        assert shown in words(parsed((tmp_path / "a.svg").read_text("utf-8")).svg)


def test_a_height_that_is_too_small_says_one_that_is_enough(tmp_path):
    with pytest.warns(UserWarning, match=r"a height of 1cm the text is \d\.\d pt") as said:
        tall(width="300pt", height="1cm").save(tmp_path / "a.svg")
    needed = re.search(r"give it a height of (\d+)pt", str(said[0].message))[1]
    tall(width="300pt", height=f"{needed}pt").save(tmp_path / "a.svg")
    assert printed(tmp_path / "a.svg")[2] >= 7


def test_a_height_is_a_fixed_length():
    with pytest.raises(ValueError, match='"height" must be a length such as 250pt'):
        small(height="50%")


def test_a_file_too_tall_for_a_page_warns_until_it_has_a_height(tmp_path):
    with pytest.warns(UserWarning, match=r'is \d+ pt tall, .* give it a "height"'):
        tall(depth=2).save(tmp_path / "a.pdf")
    tall(depth=2).save(tmp_path / "a.png")  # which has no size on paper
    tall(depth=2, height="720pt").save(tmp_path / "a.pdf")
    assert float(re.search(rb"MediaBox ?\[0 0 \S+ ([0-9.]+)", (tmp_path / "a.pdf").read_bytes())[1]) <= 720.1


def test_in_a_page_the_picture_keeps_to_its_height():
    svg = parsed(tall(width="400pt", height="250pt")._repr_html_()).select_one("svg.gradviz-graph")
    scale = float(re.search(r"width:min\(([0-9.]+)pt", svg["style"])[1]) / int(svg["width"])
    assert scale * int(svg["height"]) <= 250.1
    assert 12 * scale >= 7


def test_a_share_of_the_page_changes_no_file(tmp_path):
    small(width="80%").save(tmp_path / "a.svg")
    small().save(tmp_path / "b.svg")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()


@pytest.mark.parametrize(
    ("options", "corner"),
    [
        ({}, (255, 255, 255, 255)),
        ({"colors": "dark"}, (19, 20, 22, 255)),
        ({"background": "none"}, (0, 0, 0, 0)),
    ],
)
def test_colours_and_background(tmp_path, options, corner):
    small(**options).save(tmp_path / "a.png")
    pixels = (imread(tmp_path / "a.png") * 255).round()
    assert tuple(pixels[0, 0]) == corner
    assert (pixels[..., :3] == (13, 44, 79)).all(-1).any() == ("colors" in options)  # a leaf in the dark


def test_a_write_that_fails_names_the_file_and_leaves_the_old_one(tmp_path):
    def with_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    small().save(tmp_path / "graph.json")
    (tmp_path / "old.svg").write_text("old")
    code = "import sys, gradviz_core.api.cli as c; sys.exit(c.main())"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, "draw", "graph.json", "-o", "old.svg"],
        cwd=tmp_path,
        preexec_fn=with_small_files,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )
    assert (done.returncode, "old.svg can't be written: File too large" in done.stderr) == (1, True)
    assert {path.name for path in tmp_path.iterdir()} == {"graph.json", "old.svg"}
    assert (tmp_path / "old.svg").read_text() == "old"


def test_a_comparison_in_every_format(tmp_path):
    w = torch.ones(2, requires_grad=True)
    plain, longer = w.exp(), w.sin().exp()
    for width in (None, "150pt"):
        drawing = draw(compare=(plain, longer), width=width)
        for ending in ("svg", "png", "pdf", "dot", "json"):
            drawing.save(tmp_path / f"a.{ending}")
        svg = parsed((tmp_path / "a.svg").read_text("utf-8")).svg
        first, second = (re.findall(r"[0-9]+", panel["transform"]) for panel in svg.select(".gradviz-panel"))
        assert (first[0] == second[0], first[1] == second[1]) == (bool(width), not width)
        assert words(svg).endswith("Only in longer: SinBackward0.")
    assert (tmp_path / "a.dot").read_text("utf-8").count("digraph") == 2


def test_an_error_in_a_file(tmp_path):
    draw(nn.Linear(3, 2), torch.ones(1, 4), raises=RuntimeError).save(tmp_path / "a.svg")
    said = words(parsed((tmp_path / "a.svg").read_text("utf-8")).svg)
    assert "fails here" in said
    said = said.replace("addmm: ", "")  # which torch 2.16 adds
    assert "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x4 and 3x2)." in said
    assert "It happened in a Linear module" in said
    with pytest.raises(ValueError, match="raised nothing"):
        draw(nn.Linear(3, 2), torch.ones(1, 3), raises=RuntimeError)
