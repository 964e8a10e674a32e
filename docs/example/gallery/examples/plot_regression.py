"""
One step of a regression
========================

The figures on this page are drawn from the script's own run.
"""

import torch
from torch import nn

from gradviz_core import draw

x = torch.randn(3)
w = torch.randn(3, requires_grad=True)
loss = (w @ x - 1) ** 2
print(f"loss {loss:.3g}")

# %%
# .. autograd-graph::
#    :show-values:
#    :caption: The loss is the one that the script printed.
#    :name: forward
#
# Backward goes through :numref:`forward` from its end.

loss.backward()
print(w.grad)

# %%
# .. autograd-graph::
#    :output: loss
#    :show-grads:
#    :caption: The gradient on each edge.
#
# ``draw()`` gives a figure too, :numref:`network`, and it works in the
# notebook that readers download.

net = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
batch = torch.randn(4, 3)
draw(net, batch, depth=1, caption="A small network.", name="network")
