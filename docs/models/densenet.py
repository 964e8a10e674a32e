import torch
from torch import nn


class DenseLayer(nn.Module):
    def __init__(self, inputs, growth):
        super().__init__()
        self.norm1, self.conv1 = nn.BatchNorm2d(inputs), nn.Conv2d(inputs, 4 * growth, 1, bias=False)
        self.norm2, self.conv2 = (
            nn.BatchNorm2d(4 * growth),
            nn.Conv2d(4 * growth, growth, 3, 1, 1, bias=False),
        )

    def forward(self, features):
        x = self.conv1(self.norm1(torch.cat(features, 1)).relu())
        return self.conv2(self.norm2(x).relu())


class DenseBlock(nn.Module):
    def __init__(self, inputs=16, growth=8, layers=12):
        super().__init__()
        self.layers = nn.ModuleList(DenseLayer(inputs + n * growth, growth) for n in range(layers))

    def forward(self, x):
        features = [x]
        for layer in self.layers:
            features.append(layer(features))
        return torch.cat(features, 1)


def prediction():
    block = DenseBlock()
    x = torch.randn(1, 16, 8, 8, requires_grad=True)
    features = block(x)
    return features
