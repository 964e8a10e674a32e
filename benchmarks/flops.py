"""What "show-flops" and "table" add to the time of drawing a figure with its inner pictures.

    python benchmarks/flops.py [SAVED_GRAPH.json ...]

It draws ten models of the tests, and then any saved graphs. The two ways are timed in turn, by this process's
CPU time, and each time is the least of its repeats.
"""

import gc
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from folding import MODELS, REPOSITORY, TINY, recorded

from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.graph import serialize
from gradviz_core.torchviz.reader import read_torchviz

NAMES = ("resnet50", "vit", "bert", "gpt2", "t5", "llama", "unet", "densenet", "transformer", "gru")
REPEATS = 3


def seconds_to_draw(graph, options):
    """With a renderer that has started Graphviz, and remembers no layout of this graph."""
    with closing(Renderer()) as renderer:
        renderer.picture(read_torchviz(TINY), Options(), inner_pictures=True)
        gc.collect()
        start = time.process_time()
        renderer.picture(graph, options, inner_pictures=True)
        return time.process_time() - start


def times_of(graph):
    both = Options(), Options(show_flops=True, table=True)
    rounds = [[seconds_to_draw(graph, options) for options in both] for _ in range(REPEATS)]
    return list(map(min, zip(*rounds, strict=True)))


def graphs(files):
    for name in NAMES:
        source, body = MODELS[name]
        yield name, recorded(source and f"{REPOSITORY}/docs{source}", body, 1)[0]
    for file in map(Path, files):
        yield file.stem, serialize.loads(file.read_text(encoding="utf-8"))


def print_row(name, plain, with_options):
    print(f"{name:24}{plain:9.3f}{with_options:9.3f}{with_options / plain:9.2f}", flush=True)


if __name__ == "__main__":
    print(f"{'':24}{'plain s':>9}{'both s':>9}{'ratio':>9}")
    rows = []
    for name, graph in graphs(sys.argv[1:]):
        gc.set_threshold(50_000)  # as in a drawing worker
        rows.append(times_of(graph))
        print_row(name, *rows[-1])
    print_row("all", *map(sum, zip(*rows, strict=True)))
    print_row("geometric mean", *map(statistics.geometric_mean, zip(*rows, strict=True)))
