"""The training loop. It is bounded in steps, and resumes from its checkpoint."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from training import checkpoint
from training.optimiser import Optimiser
from training.shadows.network import PATCH, ShadowNetwork
from training.shadows.sample import Sample
from unshade.ops.arrays import Array

BATCH = 4
SIZES = [(288, 14), (288, 16), (320, 15), (320, 17), (352, 16), (384, 18)]
"""The image's side in pixels and the overview's in patches. They vary so that any pair serves afterwards."""
_DARK_THING_WEIGHT = 5
_SETTLED, _HELD = 0.2, 0.5
"""The shares of a run after which its weights are averaged, and after which its rate falls no further."""


def fit(
    network: ShadowNetwork, draw: Callable[[int], Sample], rng: Generator, steps: int, state: Path, rate: float = 1
) -> None:
    """End on the mean of the run's weights (Izmailov et al., 2018). Any one state erases a few things of its own."""
    optimiser, losses = Optimiser(network.to(checkpoint.DEVICE), ("broad", "fine"), rate), []
    saved = {"network": network, "optimiser": optimiser, "mean": (mean := AveragedModel(network))}
    for step in range(checkpoint.resume(state, **saved), steps):
        side, patches = SIZES[rng.integers(len(SIZES))]
        parts = _losses(network, [draw(side) for _ in range(BATCH)], patches)
        parts.sum().backward()
        optimiser.step(min(step / steps, _HELD))
        if step + 1 > _SETTLED * steps and (steps - 1 - step) % 10 == 0:
            mean.update_parameters(network)
        losses.append(parts.detach().cpu())
        if (step + 1) % 50 == 0 or step + 1 == steps:
            means = torch.stack(losses).mean(0).numpy().round(4)
            print(f"step {step + 1}: mask, gain, outline, kind", means, flush=True)
            losses.clear()
            checkpoint.save(state, step + 1, **saved)
    network.load_state_dict(mean.module.state_dict())
    network.cpu()


def mask_weights(sample: Sample) -> Array:
    """What each pixel's label weighs. Most of all weighs what is as dark as the shadows, and is none."""
    weights = (1 + 0.8 * sample.mask) * sample.known
    if not sample.is_complete:
        return weights
    grey, shadow = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY), sample.mask > 0.5
    dark = grey < (1.3 * grey[shadow].mean() if shadow.any() else 60)
    # People draw a mask's edge a few pixels off.
    dark &= cv2.dilate(sample.mask, np.ones((5, 5), np.uint8)) < 0.1
    return np.asarray(weights + dark * sample.known * np.float32(min(_DARK_THING_WEIGHT, 0.7 / (dark.mean() + 1e-6))))


def _losses(network: ShadowNetwork, samples: list[Sample], patches: int) -> Tensor:
    def stack(arrays: list[np.ndarray]) -> Tensor:
        stacked = torch.from_numpy(np.stack([np.atleast_3d(array) for array in arrays]))
        return stacked.permute(0, 3, 1, 2).to(checkpoint.DEVICE, torch.float32)

    image, mask = stack([each.image for each in samples]) / 255, stack([each.mask for each in samples])
    trust = stack([np.broadcast_to(np.float32(each.trust), each.mask.shape) for each in samples])
    kinds = torch.tensor([[each.has_shadow, each.is_page, each.is_portrait] for each in samples]).to(image)
    overview = functional.interpolate(image, (patches * PATCH,) * 2, mode="bilinear", antialias=True)
    with checkpoint.halved_precision():
        fields, kind = network(image, overview)
    # A pair does not show the shadows that are in both of its photos, so the network's own view of those stands.
    unsaid = stack([_unsaid(each) for each in samples]) * (fields[:, :1].detach() > -0.5)
    trust = trust * (1 - unsaid)
    mask_weight = stack([mask_weights(each) for each in samples]) * (1 - 0.9 * unsaid)
    error = fields[:, 1:] - stack([each.gain for each in samples])
    # An error matters as far as it shows, and it hardly shows on black.
    weight = trust * (0.5 + image.mean(1, keepdim=True))
    return torch.stack(
        [
            functional.binary_cross_entropy_with_logits(fields[:, :1], mask, mask_weight),
            3 * (error.abs() * weight).mean(),
            6 * _outline(error, weight),
            0.15 * functional.binary_cross_entropy_with_logits(kind, kinds.clamp(min=0), (kinds >= 0).float()),
        ]
    )


def _unsaid(sample: Sample) -> Array:
    far = cv2.dilate(sample.mask, np.ones((15, 15), np.uint8)) < 0.1
    return np.asarray(far & (not sample.is_complete and not sample.is_portrait))


def _outline(error: Tensor, weight: Tensor) -> Tensor:
    """The slope of the error, which is what the eye sees as a halo."""
    error, weight = functional.avg_pool2d(error, 2), -functional.max_pool2d(-weight, 2)
    down = error.diff(dim=2).abs() * torch.minimum(weight[:, :, 1:], weight[:, :, :-1])
    across = error.diff(dim=3).abs() * torch.minimum(weight[..., 1:], weight[..., :-1])
    return down.mean() + across.mean()
