"""Recording, folding and layout: for real models, for growing graphs, and with nothing folded.

Give the paths of torchviz exports, or of Python files whose public functions each give an output, to time
those instead. Recording is what a recorded run takes more than a plain one, and then the walk. Each time is
the median of its repeats.
"""

import gc
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.torchviz.reader import read_torchviz

REPOSITORY = Path(__file__).parents[1]
sys.path.insert(0, str(REPOSITORY / "tests"))
from models import MODELS  # noqa: E402

START = "x = torch.ones(1, 2, requires_grad=True)\n"
# Each makes about {0} nodes.
GROWING = {
    "chain": START + "for _ in range({0} // 2):\n    x = x.sin()\nx",
    "loop": START + "cell = nn.GRUCell(2, 2)\nfor _ in range({0} // 25):\n    x = cell(x, x)\nx",
    "layers": START + "nn.Sequential(*[m for _ in range({0} // 9) for m in (nn.Linear(2, 2), nn.Tanh())])(x)",
    "no repeat": START + "import random\nfor _ in range({0} // 2):\n"
    "    x = random.choice([torch.sin, torch.cos, torch.tanh, torch.abs])(x)\nx",
}
TINY = "digraph { a [label=ExpBackward0 fillcolor=darkolivegreen1] }"
LSTM = "cell, h = nn.LSTMCell(4, 4), None\nfor x in torch.ones(100, 1, 4):\n    h = cell(x, h)\nh"


def timed(action, repeats):
    times = []
    for _ in range(repeats):
        result = None
        gc.collect()  # a worker ends without freeing what it made, so no repeat pays for the one before
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)


def recorded(source, body, repeats):
    """The graph, and the seconds that it cost."""
    import torch

    from gradviz_core.execution.interpreter.interpreter import Interpreter, seed_all
    from gradviz_core.execution.protocol import Code
    from gradviz_core.execution.worker.requests import GC_THRESHOLD
    from gradviz_core.recording.observers.recorder import Recorder

    if source:
        file, function = source.rsplit(":", 1)
        body = f"{Path(file).read_text()}\n{function}()"
    code = f"import torch\nfrom torch import nn\n{body}"

    torch.set_num_threads(1)  # waiting threads would add noise to both runs

    def plain():
        seed_all(0)
        exec(code, variables := {"__name__": "__main__"})
        return variables

    def record():
        recorder = Recorder(lambda filename: filename == "<body>")
        interpreter = Interpreter(recorder)
        seed_all(0)
        with recorder.listening(()):
            interpreter.run(Code("body", ".", "<body>", code))
        gc.disable()  # as in a worker
        graph = interpreter.graph(allow_empty=False)
        gc.enable()
        return graph, interpreter

    gc.set_threshold(GC_THRESHOLD)  # as in a worker
    plain()  # for the imports
    gc.freeze()  # or a collection of the libraries' objects would fall on one of the two runs
    added = []
    for _ in range(repeats):  # in turn, since the machine's speed drifts
        graph = kept = None
        without = timed(plain, 1)[1]
        (graph, kept), seconds = timed(record, 1)
        added.append(seconds - without)
    del kept
    return graph, statistics.median(added)


def seconds_to_draw(graph, options, inner_pictures):
    """With a renderer that has started Graphviz, and remembers no layout of this graph."""
    with closing(Renderer()) as renderer:
        renderer.picture(read_torchviz(TINY), options, inner_pictures=True)
        return timed(lambda: renderer.picture(graph, options, inner_pictures=inner_pictures), 1)[1]


def measure(source, body, detail, repeats):
    if source.endswith((".gv", ".dot")):
        graph, recording = timed(lambda: read_torchviz(Path(source).read_text()), repeats)
    else:
        graph, recording = recorded(source, body, repeats)
    gc.set_threshold(50_000)  # as in a drawing worker
    options = Options(detail=detail)
    drawing, with_insides = (
        statistics.median(seconds_to_draw(graph, options, inner_pictures) for _ in range(repeats))
        for inner_pictures in (False, True)
    )
    return len(graph.nodes), recording, drawing, with_insides


def row(name, source, body, detail="auto", repeats=3):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        nodes, recording, drawing, with_insides = process.submit(
            measure, source, body, detail, repeats
        ).result()
    total = recording + drawing
    print(
        f"{name:22}{nodes:9,}{recording:9.2f}{drawing:9.2f}{total:9.2f}{1e6 * total / nodes:11.0f}"
        f"{recording + with_insides:14.2f}",
        flush=True,
    )


if __name__ == "__main__":
    print(f"{'':22}{'nodes':>9}{'record s':>9}{'draw s':>9}{'both s':>9}{'us a node':>11}{'with inner':>14}")
    for path in map(Path, sys.argv[1:]):
        if path.suffix != ".py":
            row(path.stem, str(path), "")
        for function in re.findall(r"^def ([a-z]\w*)\(\)", path.read_text(), re.MULTILINE):
            row(function, f"{path}:{function}", "", repeats=7)
    if sys.argv[1:]:
        sys.exit()
    for name, (source, body) in MODELS.items():
        row(name, source and f"{REPOSITORY}/docs{source}", body)
    for name, code in GROWING.items():
        for size in (1000, 10_000, 100_000):
            row(name, "", code.format(size), repeats=3 if size < 100_000 else 1)
    row("LSTM, 100 steps, full", "", LSTM, "full")
