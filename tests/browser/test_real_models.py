"""With no options, real models fit a 700 px column."""

import shutil

import pytest

from batches import block, run
from gradviz_core.config.options import Options
from gradviz_core.output.html import page_html
from models import MODELS
from sites import REPOSITORY

TIMES, DASH = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"
# What a picture of each model must not leave out.
SHOWS = {
    "resnet50": [f"Bottleneck {TIMES}6", "12 of the 16", "2048→1000", "images"],
    "vit": [f"{TIMES}12", "Layer", "12 layers", "12 heads", "pixel_values"],
    "bert": [f"{TIMES}12", "Layer", "SelfAttention", "word_embeddings"],
    "gpt2": [f"{TIMES}12", "Block", "c_attn", "tied to wte"],
    "t5": ["encoder", "decoder", "6 + 6 layers", "EncDecAttention"],
    "llama": [f"{TIMES}32", "DecoderLayer", "q_proj", "gate_proj"],
    "alexnet": ["features", "classifier", f"11{TIMES}11 /4, 3→64"],
    "alexnet-double": ["features", "classifier", "grad"],
    "unet": ["down.3", "bottom", "up.0", "(1, 64, 8, 8)"],
    "densenet": [f"{TIMES}12", "each reads all earlier"],
    "transformer": [f"layers.0{DASH}5", f"{TIMES}6", "multihead_attn", "src", "tgt"],
    "gru": [f"{TIMES}40", "project", "GRUCell", "same weights"],
    "loop": [f"{TIMES}200", "tanh"],
    "chain": [f"cos {TIMES}1500"],
}
MEASURE = """svg => {
    const box = svg.getBoundingClientRect(), scale = box.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")];
    const notes = svg.closest("figure").querySelector(".gradviz-notes").getBoundingClientRect();
    return {
        width: box.width,
        height: box.height + notes.height,
        text: scale * Math.min(...texts.map(text => parseFloat(getComputedStyle(text).fontSize))),
        words: texts.map(text => text.textContent).join("\\n"),
    };
}"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    shutil.copytree(REPOSITORY / "docs/models", root / "models")
    # One context for those that import transformers, which takes seconds.
    blocks = [
        block(root, body, source, timeout=300, context="transformers" in body)
        for source, body in MODELS.values()
    ]
    return dict(zip(MODELS, run(root, blocks).results, strict=True))


@pytest.mark.parametrize("model", MODELS)
def test_it_fits_and_shows_what_matters(results, model, visit, tmp_path):
    result = results[model]
    assert result.problem is None, result.problem.text
    column = "<style>body { width: 700px; max-width: none; margin: 0; padding: 0 }</style>"
    (tmp_path / "page.html").write_text(
        page_html(result.picture, result.alt, Options(), "") + column, "utf-8"
    )
    seen = visit((tmp_path / "page.html").as_uri()).eval_on_selector("svg.gradviz-graph", MEASURE)
    assert seen["width"] <= 700
    assert seen["height"] <= 1400
    assert seen["text"] >= 11
    assert [words for words in SHOWS[model] if words not in seen["words"]] == []
