"""The training loop. It is bounded in steps, and resumes from its checkpoint."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training import checkpoint
from training.optimiser import Optimiser
from training.relight import batches
from training.relight.batches import CROP, Level
from training.relight.network import Relighter, sureness
from training.relight.scenes import Example
from unshade.relight.learned.passes import BLACK_OFFSET, TO_OPPONENT

BATCH = 6
_TO_OPPONENT = torch.from_numpy(TO_OPPONENT).to(checkpoint.DEVICE)
_TO_RGB = _TO_OPPONENT.inverse()
_TO_ERROR = _TO_OPPONENT * _TO_OPPONENT.new_tensor([[1], [0.7], [0.7]])
_TEXTURE_WEIGHTS = _TO_OPPONENT.new_tensor([5.4, 2, 2])[:, None, None]


def fit(network: Relighter, pool: Path, steps: int, state: Path, rate: float, seed: int) -> None:
    optimiser, losses = Optimiser(network.to(checkpoint.DEVICE), ("head", "stem"), rate), []
    first = checkpoint.resume(state, network=network, optimiser=optimiser)
    rng, scenes = np.random.default_rng([seed, first]), sorted(pool.glob("*.scene"))
    for step in range(first, steps):
        examples = [Example.load(scenes[index]) for index in rng.integers(len(scenes), size=BATCH)]
        examples = [batches.misled(rng, batches.reworked(rng, batches.turned(rng, each))) for each in examples]
        parts = _losses(network, batches.batch(rng, examples))
        parts.sum().backward()
        optimiser.step(step / steps)
        losses.append(parts.detach().cpu())
        if (step + 1) % 200 == 0 or step + 1 == steps:
            print(f"step {step + 1}: loss of each pass", torch.stack(losses).mean(0).numpy().round(3), flush=True)
            losses.clear()
            checkpoint.save(state, step + 1, network=network, optimiser=optimiser)
    network.cpu()


def _losses(network: Relighter, levels: list[Level]) -> Tensor:
    # Each photo counts, however small its shadow.
    extent = ((levels[1].lit - levels[1].shaded).mean(1, keepdim=True) > 0.03).float().mean((2, 3), keepdim=True)
    log_gain, losses = functional.pad(levels[0].cues[:, 2:3], (0, 0, 0, 0, 0, 2)), []
    for index, level in enumerate(levels):
        logs = _mixed(_TO_OPPONENT, (level.shaded + BLACK_OFFSET).log())
        if level.corners is None:
            start = functional.interpolate(log_gain.detach(), level.shaded.shape[2:], mode="bilinear")
            log_gain = network.broad(logs, start, level.cues)
            losses.append((index + 1) / 4 * _loss(level, log_gain, 0.5 / (extent + 0.05).sqrt()))
        else:
            doubled = functional.interpolate(log_gain.detach(), scale_factor=2, mode="bilinear")
            crops = [each[:, y : y + CROP, x : x + CROP] for each, (y, x) in zip(doubled, level.corners, strict=True)]
            log_gain = network.fine(logs, torch.stack(crops), level.cues)
            losses.append(0.6 * _loss(level, log_gain, 1))
    return torch.stack(losses)


def _loss(level: Level, log_gain: Tensor, weight: Tensor | float) -> Tensor:
    """The error in colour, in broad colour, in slope (which shows as an outline) and in the amount of texture."""
    relit = (level.shaded + BLACK_OFFSET) * _mixed(_TO_RGB, log_gain).clamp(-2, 4).exp() - BLACK_OFFSET
    result, wanted = _mixed(_TO_ERROR, relit), _mixed(_TO_ERROR, level.lit)
    # To lighten what should stay is worse than to leave a shadow.
    stays = functional.avg_pool2d((level.lit - level.shaded).abs().mean(1, keepdim=True), 2) < 0.01
    weight = level.trust * weight * (1 + 0.7 * stays * level.cues[:, :1])
    if level.corners is None:
        # But a network that learns to overrule a sure detector leaves blotches in plain shadows.
        weight = weight * (1 - 0.85 * stays * sureness(level.cues))
    trusted = functional.interpolate(level.trust, scale_factor=2)
    error = (result - wanted) * trusted
    small = functional.avg_pool2d(error, 2)
    fine = functional.avg_pool2d(error.abs(), 2) * weight
    broad = functional.avg_pool2d(small * weight, 4).abs()
    down = small.diff(dim=2).abs() * torch.minimum(weight[:, :, 1:], weight[:, :, :-1])
    across = small.diff(dim=3).abs() * torch.minimum(weight[..., 1:], weight[..., :-1])
    loss = fine.mean() + broad.mean() + 0.75 * (down.mean() + across.mean())
    # Where it is unsure of the texture, the other terms would have it smooth, which looks like fog.
    texture = (_texture(result) - _texture(wanted)) * _TEXTURE_WEIGHTS
    return 30 * (loss + ((texture.abs() - 0.3 * texture) * -functional.max_pool2d(-weight, 4)).mean())


def _mixed(matrix: Tensor, colours: Tensor) -> Tensor:
    return (matrix @ colours.flatten(2)).view(colours.shape)


def _texture(colours: Tensor) -> Tensor:
    local = functional.interpolate(functional.avg_pool2d(colours, 4), scale_factor=4, mode="bilinear")
    return functional.avg_pool2d((colours - local).abs(), 8)
