"""The models that a course on deep learning draws, written as such a course writes them."""

import torch
from torch import nn


class Translator(nn.Module):
    def __init__(self, words=1000, width=512):
        super().__init__()
        self.read, self.write = nn.Embedding(words, width), nn.Embedding(words, width)
        self.transformer = nn.Transformer(width, batch_first=True)
        self.head = nn.Linear(width, words)

    def forward(self, source, target):
        mask = nn.Transformer.generate_square_subsequent_mask(target.shape[1])
        out = self.transformer(self.read(source), self.write(target), tgt_mask=mask, tgt_is_causal=True)
        return self.head(out).softmax(-1)


def translation():
    with torch.device("meta"):
        model = Translator()
        source, target = torch.zeros(1, 7, dtype=torch.long), torch.zeros(1, 5, dtype=torch.long)
        probabilities = model(source, target)
    return probabilities


def encoding():
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    x = torch.randn(2, 10, 64)
    memory = encoder(x)
    return memory


class MultiHeadAttention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width) for _ in range(3))
        self.proj = nn.Linear(width, width)

    def forward(self, x):
        batch, length, width = x.shape
        q = self.to_q(x).view(batch, length, self.heads, -1).transpose(1, 2)
        k = self.to_k(x).view(batch, length, self.heads, -1).transpose(1, 2)
        v = self.to_v(x).view(batch, length, self.heads, -1).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / k.shape[-1] ** 0.5
        weights = scores.softmax(-1)
        mixed = weights @ v
        return self.proj(mixed.transpose(1, 2).reshape(batch, length, width))


def attention():
    model, x = MultiHeadAttention(96, 4), torch.randn(2, 10, 96)
    y = model(x)
    return y


class LSTMCell(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.forget, self.input, self.candidate, self.output = (
            nn.Linear(inputs + hidden, hidden) for _ in range(4)
        )

    def forward(self, x, h_prev, c_prev):
        both = torch.cat([h_prev, x], -1)
        f = torch.sigmoid(self.forget(both))
        i = torch.sigmoid(self.input(both))
        g = torch.tanh(self.candidate(both))
        o = torch.sigmoid(self.output(both))
        c = f * c_prev + i * g
        h = o * torch.tanh(c)
        return h, c


def lstm_step():
    cell = LSTMCell(8, 16)
    x, h_prev, c_prev = torch.randn(1, 8), torch.randn(1, 16), torch.randn(1, 16)
    h, c = cell(x, h_prev, c_prev)
    return h, c


def rnn_steps():
    cell = nn.RNNCell(8, 16)
    xs, h = [torch.randn(1, 8) for _ in range(3)], torch.zeros(1, 16)
    for x in xs:
        h = cell(x, h)
    return h


class ResidualBlock(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.bn1, self.bn2 = nn.BatchNorm2d(channels), nn.BatchNorm2d(channels)

    def forward(self, x):
        out = self.bn1(self.conv1(x)).relu()
        out = self.bn2(self.conv2(out))
        return (x + out).relu()


class PreActivationBlock(ResidualBlock):
    def forward(self, x):
        out = self.conv1(self.bn1(x).relu())
        out = self.conv2(self.bn2(out).relu())
        return x + out
