"""What recording costs in time and peak memory, against the same code as a script. Linux only."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from gradviz_core.blocks.block import Block
from gradviz_core.config.options import Options
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.pipeline.batch import WorkerPools, build

START = """
import json, os, re, time, torch
from torch import nn
torch.set_num_threads(1)
def network(width):
    return nn.Sequential(*(layer for _ in range(4) for layer in (nn.Linear(width, width), nn.Tanh())))
{prepare}
def kibibytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
def seconds():  # on a processor, with those of a fork for the gradients
    return time.process_time() + sum(os.times()[2:4])
def report():
    cost = [seconds() - start, (kibibytes("VmHWM") - resident) / 1024]
    with open("report", "a") as file:
        print(json.dumps(cost), file=file)
open("/proc/self/clear_refs", "w").write("5")
torch.ones(1, requires_grad=True).sum()
"""
CLOCK = "resident, start = kibibytes('VmRSS'), seconds()\n"
SMALL, LARGE = (
    f"net, x = network({width}), torch.randn({batch}, {width})\nnet(x[:32]).square().mean().backward()"
    for width, batch in ((32, 32), (256, 32768))
)
FORWARD = "loss = net(x).square().mean()"
STEP = f"\n    {FORWARD}\n    loss.backward()\n"
UPDATE = "    optimizer.step()\n    optimizer.zero_grad()\n"
OPTIMIZER = f"{SMALL}\noptimizer = torch.optim.SGD(net.parameters(), lr=0.01)\noptimizer.step()"
FOR, WHILE = "for _ in range(1000):", "step = 0\nwhile (step := step + 1) <= 1000:"
CORPUS = """
corpus = [list(range(512)) for _ in range(1000)]
def sample(corpus, i):
    return torch.tensor(corpus[i][:8])
table = nn.Embedding(512, 4)
for i in range(1000):
    ids = sample(corpus, i)
loss = table(ids).sum()
"""
COUNTING = """
counts = {}
for i in range(3_000_000):
    k = i % 100
    counts[k] = counts.get(k, 0) + 1
loss = torch.ones(len(counts), requires_grad=True).sum()
"""
# Not by a statement, or the import would be made ahead of the block.
IMPORTING = """
__import__("transformers").LlamaForCausalLM
loss = torch.ones(2, requires_grad=True).sum()
"""
LSTM = """
cell, xs = nn.LSTMCell(32, 32), torch.randn(1000, 8, 32)
def unrolled(xs):
    h = c = torch.zeros(8, 32)
    for x in xs:
        h, c = cell(x, (h, c))
    return h.sum()
unrolled(xs[:2]).backward()
"""
EVERYTHING = Options(show_inputs=True, show_values=True, show_grads=True)


class Workload(NamedTuple):
    prepare: str
    work: str
    bound: float | None = None
    options: Options = Options()
    repeats: int = 1  # in each round. A run of a few milliseconds needs more to be as sure


WORKLOADS = {
    "1,000 steps, then one more": Workload(SMALL, f"{FOR}{STEP}{FORWARD}", 1.5),
    "  with an optimizer": Workload(OPTIMIZER, f"{FOR}{STEP}{UPDATE}{FORWARD}", 1.5),
    "  in a while loop": Workload(SMALL, f"{WHILE}{STEP}{FORWARD}"),
    "the last of 1,000 steps": Workload(SMALL, f"{FOR}{STEP}", 3),
    "  with an optimizer ": Workload(OPTIMIZER, f"{FOR}{STEP}{UPDATE}", 3),
    "  in a while loop ": Workload(SMALL, f"{WHILE}{STEP}"),
    "  with inputs, values and gradients": Workload(SMALL, f"{FOR}{STEP}", 14.5, EVERYTHING),
    "values and gradients, 1,000 LSTM steps": Workload(
        LSTM, "loss = unrolled(xs)\nloss.backward()", 15, Options(show_values=True, show_grads=True)
    ),
    "a function that takes a large list": Workload("", CORPUS, 1.5, repeats=9),
    "a loop of plain Python": Workload("", COUNTING, 1.5),
    "importing transformers": Workload("", IMPORTING),
    "one step, 32 MiB tensors": Workload(LARGE, f"{FORWARD}\nloss.backward()"),
    "  with inputs, values and gradients ": Workload(LARGE, f"{FORWARD}\nloss.backward()", None, EVERYTHING),
}
GRU = "gru = nn.GRU(4, 4)", "loss, _ = gru(torch.ones({}, 1, 4))"


def read_report(root: Path) -> list[float]:
    cost = json.loads((root / "report").read_text())
    (root / "report").unlink()
    return cost


def as_script(workload: Workload, root: Path) -> list[float]:
    code = "\n".join([START.format(prepare=workload.prepare), CLOCK + workload.work, "report()"])
    subprocess.run([sys.executable, "-c", code], cwd=root, check=True)
    return read_report(root)


def as_blocks(workload: Workload, root: Path, workers: WorkerPools) -> list[float]:
    options, place = workload.options.updated({"context": True}), Place(str(root / "index.rst"), 1)
    silent = options.updated({"nofigs": True})
    # The last block's time takes in the walk.
    bodies = [
        (START.format(prepare=workload.prepare), silent),
        (f"{CLOCK}{workload.work}\nloss", options),
        ("report()", silent),
    ]
    batch = [Block(place, "index", root, "", body, 1, options) for body, options in bodies]
    settings = read_settings({"execute": "always"}, root, root)
    for result in build(batch, settings, pictures=False, workers=workers).results:
        if result.problem or (result.graph and result.graph.gaps):
            sys.exit(result.problem.text if result.problem else "Part of a graph was not recorded.")
    return read_report(root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of the titles of the workloads to run")
    arguments = parser.parse_args()
    rounds = range(arguments.rounds)
    print(f"{os.cpu_count()} cores, {platform.machine()}, processor time, medians of {len(rounds)} rounds")
    print(f"{'':38}{'script':>9}{'block against script':>26}{'':14}rise of peak memory")
    with tempfile.TemporaryDirectory() as folder, closing(WorkerPools()) as workers:
        root = Path(folder)
        for title, workload in WORKLOADS.items():
            if arguments.only not in title:
                continue
            runs = range(len(rounds) * workload.repeats)
            pairs = [(as_script(workload, root), as_blocks(workload, root, workers)) for _ in runs]
            ratios = sorted(ours[0] / script[0] for script, ours in pairs)
            seconds, memory, our_memory = (
                statistics.median(pair[side][part] for pair in pairs)
                for side, part in ((0, 0), (0, 1), (1, 1))
            )
            ratio, bound = statistics.median(ratios), workload.bound
            verdict = f"{'within' if ratio <= bound else 'OVER'} {bound:g}x" if bound else ""
            print(
                f"{title:38}{seconds:7.3f} s{ratio:9.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})  {verdict:13}"
                f"{our_memory:.0f} MiB against {memory:.0f}",
                flush=True,
            )
        for steps in () if arguments.only else (500, 5000):
            workload = Workload(GRU[0], GRU[1].format(steps))
            costs = [as_blocks(workload, root, workers) for _ in rounds]
            seconds, memory = (statistics.median(cost[part] for cost in costs) for part in (0, 1))
            print(f"a GRU of {steps:,} steps: {seconds:.2f} s, {memory:.0f} MiB")


if __name__ == "__main__":
    main()
