"""Small PyTorch models of unlike architectures, with random weights."""

import torch
from torch import nn
from torch.nn import functional


class EncoderBlock(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x):
        q, k, v = (
            self.qkv(x).reshape(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        )
        attention = (q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5).softmax(-1)
        x = x + self.project((attention @ v).transpose(1, 2).reshape(x.shape))
        return x + self.mlp(x)


class Transformer(nn.Module):
    """A vision transformer with a convolutional stem."""

    shape = (1, 3, 48, 48)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(_layer(3, 16, 2), _layer(16, 32, 2), nn.MaxPool2d(2, 2))
        self.positions = nn.Parameter(torch.randn(1, 36, 32) / 10)
        self.block = EncoderBlock(32, heads=2)
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        tokens = self.stem(x).flatten(2).transpose(1, 2) + self.positions
        return self.head(self.block(tokens).mean(1))


class UNet(nn.Module):
    """With added skips. It enlarges once by a transposed convolution, and once bilinearly."""

    shape = (1, 3, 64, 64)

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([_layer(3, 8), _layer(8, 16), _layer(16, 32)])
        self.enlarge = nn.ConvTranspose2d(32, 16, 2, 2)
        self.up = nn.ModuleList([_layer(16, 8), _layer(8, 8)])
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        fine = self.down[0](x)
        middle = self.down[1](functional.max_pool2d(fine, 2, 2))
        coarse = self.down[2](functional.avg_pool2d(middle, 2, 2))
        x = self.up[0](self.enlarge(coarse) + middle)
        x = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
        return self.head(self.up[1](x + fine)).sigmoid()


class GatedTcn(nn.Module):
    """Dilated 1-D convolutions with gates, as in WaveNet."""

    shape = (1, 8, 256)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(8, 32, 5, padding=2), nn.LeakyReLU(0.1))
        self.filters = nn.ModuleList(nn.Conv1d(32, 64, 3, padding=d, dilation=d) for d in (1, 2, 4))
        self.mixes = nn.ModuleList(nn.Conv1d(32, 32, 1, groups=2) for _ in self.filters)
        self.head = nn.Linear(32, 6)

    def forward(self, x):
        x = self.stem(x)
        for filter, mix in zip(self.filters, self.mixes, strict=True):
            signal, gate = filter(x).chunk(2, 1)
            x = x + mix(signal.tanh() * gate.sigmoid())
        return self.head(x.mean(2))


def _layer(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU())
