"""Drawing a densely joined cell, as in DARTS, in which each state sums a layer of every earlier one.

It has the most edges for its size, so it shows whether routing has a cliff. Each time is the median of five,
in CPU seconds.
"""

import statistics
import time

import torch
from torch import nn

from gradviz_core import draw


class Cell(nn.Module):
    def __init__(self, states):
        super().__init__()
        self.states = states
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(states * (states + 1) // 2))

    def forward(self, x):
        states, layers = [x], iter(self.layers)
        for _ in range(self.states):
            states.append(sum(next(layers)(state) for state in states))
        return torch.cat(states[1:], 1)


def seconds_to_draw(cell):
    drawing = draw(cell, torch.ones(2, 8))
    start = time.process_time()
    drawing._repr_svg_()
    return time.process_time() - start


if __name__ == "__main__":
    cells = [Cell(states) for states in range(6, 11)]
    seconds_to_draw(cells[0])  # for the imports
    times = [statistics.median(seconds_to_draw(cell) for _ in range(5)) for cell in cells]
    print(f"{'layers':>6}{'draw s':>9}{'ratio':>7}")
    for cell, seconds in zip(cells, times, strict=True):
        print(f"{len(cell.layers):6}{seconds:9.2f}{seconds / times[0]:7.1f}")
