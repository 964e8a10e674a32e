import torch
from torch import nn

layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
x = torch.randn(2, 10, 64)
y = layer(x)
