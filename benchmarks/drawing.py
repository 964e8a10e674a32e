"""``draw(model, x)`` to an SVG file against torchview, and a densely joined cell against a smaller one.

    python benchmarks/drawing.py [FILE.py ...] [--only NAME ...] [--rounds 3]

Each public function of a file builds a model and calls it. Without files, the models are those of the tests.
Both tools get the same model and arguments, with their default options. They take turns, and each time is the
least of its rounds, in CPU seconds of this process and its children. torchview needs a system dot.
"""

import argparse
import gc
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import torch
from folding import MODELS, REPOSITORY
from torch import nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torchview import draw_graph

from gradviz_core import draw

DOT_SECONDS = 10  # On some models, dot has not ended after ten minutes.
STATES = 6, 9  # of the two cells, which then have 21 and 45 layers


class Cell(nn.Module):
    """As in DARTS, each state sums a layer of every earlier one. Nothing has more edges for its size."""

    def __init__(self, states):
        super().__init__()
        self.states = states
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(states * (states + 1) // 2))

    def forward(self, x):
        states, layers = [x], iter(self.layers)
        for _ in range(self.states):
            states.append(sum(next(layers)(state) for state in states))
        return torch.cat(states[1:], 1)


def programs(files):
    """Gives the name and the code of each."""
    for file in files:
        for name in re.findall(r"^def ([a-z]\w*)\(\)", file.read_text(), re.MULTILINE):
            yield name, f"{file.read_text()}\n{name}()"
    for name, (source, body) in () if files else MODELS.items():
        file, _, function = source.partition(":")
        yield name, f"{Path(f'{REPOSITORY}/docs{file}').read_text()}\n{function}()" if source else body


def main_call(code):
    """Gives the model with the most parameters that the code calls, its arguments and its keywords."""
    running, calls = [], []

    def leave(module, arguments, keywords, _):
        running.pop()
        if not running:
            calls.append((module, arguments, keywords))

    torch.manual_seed(0)
    with (
        register_module_forward_pre_hook(lambda module, _: running.append(module)),
        register_module_forward_hook(leave, with_kwargs=True),
    ):
        exec(code, {"__name__": "__main__", "torch": torch, "nn": nn})
    return max(calls, key=lambda call: sum(map(torch.numel, call[0].parameters())), default=None)


def with_ours(file, model, arguments, keywords):
    drawing = draw(lambda: model(*arguments, **keywords)) if keywords else draw(model, *arguments)
    drawing.save(file)


def with_torchview(file, model, arguments, keywords):
    inputs, others = (arguments, keywords) if arguments else (keywords, {})
    graph = draw_graph(model, inputs, mode="train" if model.training else "eval", **others)
    source = graph.visual_graph.source.encode()
    subprocess.run(["dot", "-Tsvg", "-o", file], input=source, timeout=DOT_SECONDS, check=True)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds_of(action):
    """With no text measured yet, as for a model that is drawn for the first time."""
    for name, module in list(sys.modules.items()):
        if name.startswith("gradviz_core.drawing."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()
    gc.collect()
    start = cpu_seconds()
    action()
    return cpu_seconds() - start


def least_seconds(actions, rounds):
    return list(map(min, zip(*(list(map(seconds_of, actions)) for _ in range(rounds)), strict=True)))


def ratio_of(name, call, file, rounds):
    """Gives None if torchview has no picture, so that its failures count for nothing."""
    actions = [partial(tool, file, *call) for tool in (with_ours, with_torchview)]
    try:
        ours, theirs = least_seconds(actions, rounds)
    except Exception as error:
        [ours] = least_seconds(actions[:1], rounds)  # which raises again if the error was ours
        print(f"{name:24}{ours:9.3f}   torchview: {type(error).__name__}", flush=True)
        return None
    print(f"{name:24}{ours:9.3f}{theirs:13.3f}{ours / theirs:8.2f}", flush=True)
    return ours / theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", help="the names of some of the functions")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    torch.set_num_threads(1)  # waiting threads would count as work
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        file, ratios = Path(folder, "model.svg"), {}
        cells = [partial(with_ours, file, Cell(states), [torch.ones(2, 8)], {}) for states in STATES]
        small, large = least_seconds(cells, 3 * given.rounds)
        print(f"{'':24}{'ours s':>9}{'torchview s':>13}{'ratio':>8}")
        for name, code in programs(given.files):
            call = main_call(code) if not given.only or name in given.only else None
            if call and (ratio := ratio_of(name, call, file, given.rounds)):
                ratios[name] = ratio
    worst = max(ratios, key=ratios.get)
    print(f"\n{'':56}{'today':>7}{'at most':>9}{'aim':>6}")
    for title, today, most, aim in [
        (f"Geometric mean of {len(ratios)} models", statistics.geometric_mean(ratios.values()), 1, 0.5),
        (f"The worst single model, {worst}", ratios[worst], 2, 1),
        (f"A cell of 45 layers against one of 21 ({large:.2f} s, {small:.2f} s)", large / small, 5, 2),
    ]:
        print(f"{title:56}{today:7.2f}{most:9}{aim:6}")


if __name__ == "__main__":
    main()
