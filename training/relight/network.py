"""The relighting network: one pass, which refines a log gain, and is applied again and again from coarse to fine.

A pass sees the photo as relit so far, so it only has to judge what step is left. It works at half its input's size, and
answers with gates on a few differences rather than with colours: it can move the photo's own detail, and paint little.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from training import checkpoint

_SEEN, _GATES = 24, 18
_BROAD_SEEN, _BROAD_GATES = 4, 5
"""What the broad network has besides."""
_LIKENESS = 13
"""The number of features by which places are matched."""


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.mix(features)).relu()


class Survey(nn.Module):
    """Self-attention, by which the inside of a large shadow learns what its edges and the other shadows show."""

    def __init__(self, width: int, heads: int = 3) -> None:
        super().__init__()
        self.heads, self.ask, self.mix = heads, nn.Conv2d(width, 3 * width, 1), nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.ask(functional.normalize(features, dim=1, eps=1e-3) * 4).flatten(2)
        query, key, value = tokens.unflatten(1, (3 * self.heads, -1)).split(self.heads, 1)
        weights = (query.transpose(2, 3) @ key * 0.25).softmax(3)
        return (features + self.mix((value @ weights.transpose(2, 3)).reshape(features.shape))).relu()


class Matching(nn.Module):
    """Attention, by which each place finds its own material nearby, in the light and in the shade.

    A plain mean of the surroundings would take in whatever stands there, and its colour would bleed into the shadow.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.think = Residual(width)
        self.head = nn.Conv2d(width, 2 * _LIKENESS + 1, 1)

    def forward(self, features: Tensor, values: Tensor) -> Tensor:
        """Each place's weighted mean of all `values`, which have the size of `features`."""
        query, key, focus = self.head(self.think(features)).float().flatten(2).split([_LIKENESS, _LIKENESS, 1], 1)
        ones = torch.ones_like(values[:, :1])
        place = torch.cat([ones.cumsum(2), ones.cumsum(3)], 1).flatten(2) / 4
        place, focus = place - place.mean(2, keepdim=True), 2 * (focus - 1).sigmoid()
        # The product of these adds −focus × distance², but for a term that the softmax ignores.
        query = torch.cat([query, 2 * focus * place, -focus], 1)
        key = torch.cat([key, place, place.square().sum(1, keepdim=True)], 1)
        with torch.autocast(values.device.type, enabled=False):
            weights = (query.transpose(1, 2) @ key).softmax(2)
        return (weights @ values.flatten(2).transpose(1, 2)).float().transpose(1, 2).reshape(values.shape)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, int, int], dilations: tuple[int, ...], is_broad: bool) -> None:
        super().__init__()
        self.stem = nn.Conv2d(_SEEN + is_broad * _BROAD_SEEN, widths[0], 1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in itertools.pairwise(widths))
        self.look = nn.ModuleList(Residual(width) for width in widths[:2])
        self.context = nn.Sequential(*(Residual(widths[2], dilation) for dilation in dilations))
        if is_broad:
            self.context.extend(part for _ in range(2) for part in (Survey(widths[2]), Residual(widths[2])))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in itertools.pairwise(widths))
        self.draw = nn.ModuleList(Residual(width) for width in widths[:2])
        self.matching = Matching(widths[1]) if is_broad else None
        self.matched_stem = nn.Conv2d(8, widths[0], 1) if is_broad else None
        self.head = nn.Conv2d(widths[0], _GATES + is_broad * _BROAD_GATES, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, planes: Tensor, colour: Tensor, sides: Tensor) -> tuple[Tensor, Tensor | None]:
        """The gates' logits, and the differences that matching has found."""
        features, skips, matched = self.stem(planes).relu(), [], None
        for look, down in zip(self.look, self.down, strict=True):
            skips.append(look(features))
            features = down(skips[-1]).relu()
        features = self.draw[1](skips[1] + _doubled(self.up[1](self.context(features))))
        finer = skips[0] + _doubled(self.up[0](features))
        if self.matching:
            lit, shaded, coverage = _means(self.matching(features, sides))
            matched = torch.cat([lit - colour, lit - shaded], 1)
            finer = finer + self.matched_stem(torch.cat([3 * matched, coverage], 1))
        return self.head(self.draw[0](finer)).float(), matched


class Pass(nn.Module):
    def __init__(self, widths: tuple[int, int, int], dilations: tuple[int, ...], is_broad: bool = False) -> None:
        super().__init__()
        self.unet = UNet(widths, dilations, is_broad).to(memory_format=torch.channels_last)

    def forward(self, logs: Tensor, log_gain: Tensor, cues: Tensor) -> Tensor:
        """A better `log_gain` for a photo's `logs`. Both are N×3×H×W on opponent axes, with sides divisible by 8.

        `cues` is at half that size: the probability of shadow, the matte, and the detector's predicted log gain. The
        broad network also gets that gain's hue.
        """
        relit = logs + log_gain
        colour, gain = _halved(relit), _halved(log_gain)
        sides = _sides(colour, cues)
        lit, shaded, coverage = _means(_smooth(_smooth(sides, 5), 3))
        to_lit, step, to_local = lit - colour, lit - shaded, _smooth(colour, 3) - colour
        detail = functional.pixel_unshuffle(relit[:, :1], 2) - colour[:, :1]
        seen = [colour + 0.4, gain, 2 * cues[:, :3] - 1, 3 * to_lit, 3 * step, 6 * to_local, 6 * detail, coverage]
        to_guess = cues[:, 2:3] - gain[:, :1]
        if self.unet.matching:
            to_tint = cues[:, 2:3] * cues[:, 3:] - gain[:, 1:]
            seen += [3 * to_guess, 6 * to_tint, 3 * sureness(cues)]
        planes = torch.cat(seen, 1).contiguous(memory_format=torch.channels_last)
        with checkpoint.halved_precision(self.training):
            gates, matched = self.unet(planes, colour, sides)
        gates = gates.contiguous().tanh()
        scale, by_step, by_lit, by_local, by_detail, added, drawn, by_guess, by_matte = gates[:, :_GATES].split(
            [1, 1, 2, 2, 2, 4, 4, 1, 1], 1
        )
        # A shadow's colour grows with its depth, so brightness that is changed at an edge takes that colour along.
        depth, tint = _smooth(gain, 3).split([1, 2], 1)
        hue = tint / (depth.abs() + 0.15)
        change = scale * gain + by_step * step + _gated(by_lit, to_lit) + _gated(by_local, to_local)
        change = change + 0.3 * added[:, :3] + 2 * by_matte * cues[:, 1:2] * step
        # The passes before may have been too coarse to see a thin shadow, which the detector has seen.
        change = change + functional.pad(by_guess * to_guess, (0, 0, 0, 0, 0, 2))
        if matched is not None:
            by_match, by_matched_step, by_tint = gates[:, _GATES:].split([2, 2, 1], 1)
            change = change + _gated(by_match, matched[:, :3]) + _gated(1.5 * by_matched_step, matched[:, 3:])
            change = change + functional.pad(by_tint * to_tint, (0, 0, 0, 0, 1, 0))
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
        self.broad = Pass((40, 64, 96), (1, 2, 1, 3), is_broad=True)
        self.fine = Pass((24, 32, 48), (1, 2))


def sureness(cues: Tensor) -> Tensor:
    """From 0 to 1 over the last few percent of the probability of shadow, where the detector is hardly ever wrong."""
    return ((cues[:, :1] - 0.95) * 22).clamp(0, 1)


def _sides(colour: Tensor, cues: Tensor) -> Tensor:
    """At half size: the colour, its lit part, its shaded part, and the weights of those two."""
    shadow = cues[:, :1]
    light = (1 - shadow) * (1 - cues[:, 1:2])
    return _halved(torch.cat([colour, colour * light, colour * shadow, light, shadow], 1))


def _means(sides: Tensor) -> tuple[Tensor, ...]:
    """From averaged `sides`: the mean colour of the lit pixels and of the shaded ones; and the amount of each."""
    local, lit, shaded, lights, shadows = sides.split([3, 3, 3, 1, 1], 1)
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
