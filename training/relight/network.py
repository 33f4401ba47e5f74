"""The relighting network: one pass, which refines a log gain, and is applied again and again from coarse to fine.

A pass sees the photo as relit so far, so it only has to judge what step is left. It works at half its input's size, and
answers with gates on a few differences rather than with colours: it can move the photo's own detail, and paint little.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

_SEEN, _GATES = 24, 16


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.mix(features)).relu()


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, int, int], dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(_SEEN, widths[0], 1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in itertools.pairwise(widths))
        self.look = nn.ModuleList(Residual(width) for width in widths[:2])
        self.context = nn.Sequential(*(Residual(widths[2], dilation) for dilation in dilations))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in itertools.pairwise(widths))
        self.draw = nn.ModuleList(Residual(width) for width in widths[:2])
        self.head = nn.Conv2d(widths[0], _GATES, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, planes: Tensor) -> Tensor:
        features, skips = self.stem(planes).relu(), []
        for look, down in zip(self.look, self.down, strict=True):
            skips.append(look(features))
            features = down(skips[-1]).relu()
        features = self.context(features)
        for level in (1, 0):
            features = self.draw[level](skips[level] + _doubled(self.up[level](features)))
        return self.head(features)


class Pass(nn.Module):
    def __init__(self, widths: tuple[int, int, int], dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.unet = UNet(widths, dilations).to(memory_format=torch.channels_last)

    def forward(self, logs: Tensor, log_gain: Tensor, cues: Tensor) -> Tensor:
        """A better `log_gain` for a photo's `logs`. Both are N×3×H×W on opponent axes, with sides divisible by 8.

        `cues` is at half that size: the probability of shadow, the matte, and the detector's predicted log gain.
        """
        relit = logs + log_gain
        colour, gain = _halved(relit), _halved(log_gain)
        lit, shaded, coverage = _surroundings(colour, cues)
        to_lit, step, to_local = lit - colour, lit - shaded, _smooth(colour, 3) - colour
        detail = functional.pixel_unshuffle(relit[:, :1], 2) - colour[:, :1]
        seen = [colour + 0.4, gain, 2 * cues - 1, 3 * to_lit, 3 * step, 6 * to_local, 6 * detail, coverage]
        planes = torch.cat(seen, 1).contiguous(memory_format=torch.channels_last)
        gates = self.unet(planes).contiguous().tanh()
        scale, by_step, by_lit, by_local, by_detail, added, drawn = gates.split([1, 1, 2, 2, 2, 4, 4], 1)
        # A shadow's colour grows with its depth, so brightness that is changed at an edge takes that colour along.
        depth, tint = _smooth(gain, 3).split([1, 2], 1)
        hue = tint / (depth.abs() + 0.15)
        change = scale * gain + by_step * step + _gated(by_lit, to_lit) + _gated(by_local, to_local)
        change = change + 0.3 * added[:, :3]
        change = torch.cat([change[:, :1], change[:, 1:] + added[:, 3:] * change[:, :1] * hue], 1)
        fine = relit - _doubled(colour)
        by_detail = _doubled(by_detail)
        brighter = 0.2 * functional.pixel_shuffle(drawn, 2) - by_detail[:, :1] * fine[:, :1]
        tinted = brighter * _doubled(hue) - by_detail[:, 1:] * fine[:, 1:]
        return log_gain + _doubled(change) + torch.cat([brighter, tinted], 1)


class Relighter(nn.Module):
    """The small first passes can afford a wide network, and the large last ones need only a narrow one."""

    def __init__(self) -> None:
        super().__init__()
        self.broad = Pass((40, 64, 96), (1, 2, 1))
        self.fine = Pass((24, 32, 48), (1, 2))


def _surroundings(colour: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
    """The mean colour of the lit pixels nearby and of the shaded ones; and how much there is of each."""
    shadow = cues[:, :1]
    light = (1 - shadow) * (1 - cues[:, 1:2])
    sums = _smooth(_smooth(_halved(torch.cat([colour, colour * light, colour * shadow, light, shadow], 1)), 5), 3)
    local, lit, shaded, lights, shadows = sums.split([3, 3, 3, 1, 1], 1)
    means = [(lit + 0.01 * local) / (lights + 0.01), (shaded + 0.01 * local) / (shadows + 0.01), lights, shadows]
    return _doubled(torch.cat(means, 1)).split([3, 3, 2], 1)


def _gated(gates: Tensor, difference: Tensor) -> Tensor:
    """One gate for brightness, and one for both axes of colour."""
    return torch.cat([gates[:, :1] * difference[:, :1], gates[:, 1:] * difference[:, 1:]], 1)


def _smooth(planes: Tensor, side: int) -> Tensor:
    """A box filter. As a convolution it runs many times faster than as pooling."""
    box = planes.new_full((int(planes.shape[1]), 1, side, side), 1 / side**2)
    return functional.conv2d(functional.pad(planes, [side // 2] * 4, "replicate"), box, groups=int(box.shape[0]))


def _halved(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=0.5, mode="bilinear")


def _doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2, mode="bilinear")
