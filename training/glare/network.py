"""A small U-Net that finds highlights and says how to take them off."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (16, 32, 48, 64)


class Conv(nn.Module):
    """A convolution whose weights are one matrix, as the Muon optimiser wants them."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) * gain / (size * inputs**0.5))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight.view(self.weight.shape[0], self.size, self.size, -1).permute(0, 3, 1, 2)
        return functional.conv2d(features, weight, self.bias, self.stride, (self.size - 1) // 2)


class GlareNet(nn.Module):
    """Takes N×3×H×W square roots of sRGB values, 0 to 1, with sides divisible by 16.

    Returns N×8×H/2×W/2 logits: four for the mask of a 2×2 block, three for the slopes and one for the floor.
    """

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = WIDTHS
        self.stem = Conv(3, half, 4, 2, gain=4)
        self.down = nn.ModuleList(Conv(a, b, 3, 2, gain=1.4) for a, b in pairwise(WIDTHS))
        self.study = nn.ModuleList(Conv(width, width, gain=0.7) for width in WIDTHS[1:])
        self.context = nn.ModuleList(Conv(sixteenth, sixteenth, gain=0.5) for _ in range(2))
        self.narrow = nn.ModuleList(Conv(b, a, 1, gain=0.7) for a, b in pairwise(WIDTHS))
        self.merge = nn.ModuleList(Conv(width, width, gain=1.2) for width in (half, quarter, eighth))
        self.head = Conv(half, 8, 1, gain=0.3)
        self.head.bias.data[:7] = -3

    def forward(self, photo: Tensor) -> Tensor:
        features = self.stem(photo - 0.6).relu()
        skips = []
        for down, study in zip(self.down, self.study, strict=True):
            skips.append(features)
            features = down(features).relu()
            features = (features + study(features)).relu()
        for context in self.context:
            features = (features + context(features)).relu()
        for skip, narrow, merge in reversed(list(zip(skips, self.narrow, self.merge, strict=True))):
            features = merge(skip + functional.interpolate(narrow(features), scale_factor=2)).relu()
        logits: Tensor = self.head(features)
        return logits
