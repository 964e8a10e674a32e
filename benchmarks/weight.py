"""What a page gains in bytes: the assets, small graphs, and BERT with all its inner pictures."""

import gzip
import sys
import tempfile
from pathlib import Path

from gradviz_core.output import html as markup

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from batches import block, run
from models import MODELS

SMALL = {
    "square": "w = torch.ones(3, requires_grad=True)\nloss = (w * w).sum()",
    "linear": "layer = nn.Linear(3, 2)\ny = layer(torch.ones(1, 3))",
    "mlp": "net = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))\ny = net(torch.ones(1, 8))",
    "lstm-cell": "cell = nn.LSTMCell(4, 8)\nh, c = cell(torch.ones(1, 4))",
}
LARGE = {"bert": MODELS["bert"][1]}
ASSETS_BOUND, NODE_BOUND, MODEL_BOUND = 25_000, 400, 150_000


def gzipped_assets() -> int:
    return sum(len(gzip.compress(asset.read_text().encode(), compresslevel=6)) for asset in markup.ASSETS)


def figure_weights(root: Path) -> dict[str, tuple[int, int, int]]:
    """For each graph, the bytes of its figure, its boxes, and its inner pictures."""
    blocks = {name: block(root, body) for name, body in (SMALL | LARGE).items()}
    weights = {}
    for (name, one), result in zip(blocks.items(), run(root, list(blocks.values())).results, strict=True):
        if result.problem:
            raise RuntimeError(result.problem.text)
        figure = markup.figure_html(markup.result_html(result, one.options, root), "", one.options)
        weights[name] = (
            len(figure.encode()),
            result.svg.count("gradviz-node"),
            len(result.picture.inner_pictures),
        )
    return weights


def main() -> None:
    print(f"{'assets':12} {gzipped_assets():7,} bytes gzipped (bound {ASSETS_BOUND:,})")
    with tempfile.TemporaryDirectory() as folder:
        for name, (size, boxes, inner_pictures) in figure_weights(Path(folder)).items():
            small = f"{size / boxes:.0f} for each of {boxes} nodes (bound {NODE_BOUND})"
            large = f"with {inner_pictures} inner pictures (bound {MODEL_BOUND:,})"
            print(f"{name:12} {size:7,} bytes, {small if name in SMALL else large}")


if __name__ == "__main__":
    main()
