"""The training loop. It is bounded in steps, and resumes from its checkpoint."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from training.shadows.network import PATCH, ShadowNetwork
from training.shadows.optimiser import Optimiser
from training.shadows.samples import Sample

BATCH = 5
SIZES = [(256, 11), (256, 12), (288, 12), (288, 13), (288, 16), (320, 11), (320, 13), (352, 12), (384, 12)]
"""The image's side in pixels and the overview's in patches. They vary so that any pair serves afterwards."""


def fit(
    network: ShadowNetwork, draw: Callable[[int], Sample], rng: Generator, steps: int, checkpoint: Path, rate: float = 1
) -> None:
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["weights"])
        first = saved["step"]
    optimiser, losses = Optimiser(network, rate), []
    for step in range(first, steps):
        side, patches = SIZES[rng.integers(len(SIZES))]
        parts = _losses(network, [draw(side) for _ in range(BATCH)], patches)
        parts.sum().backward()
        optimiser.step(step / steps)
        losses.append(parts.detach())
        if (step + 1) % 100 == 0 or step + 1 == steps:
            print(
                f"step {step + 1}: mask, gain, outline, kind", torch.stack(losses).mean(0).numpy().round(4), flush=True
            )
            losses.clear()
            torch.save({"weights": network.state_dict(), "step": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)


def _losses(network: ShadowNetwork, samples: list[Sample], patches: int) -> Tensor:
    def stack(arrays: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack([np.atleast_3d(array) for array in arrays])).permute(0, 3, 1, 2).float()

    image, mask = stack([each.image for each in samples]) / 255, stack([each.mask for each in samples])
    trust = stack([np.broadcast_to(np.float32(each.trust), each.mask.shape) for each in samples])
    kinds = torch.tensor([[each.has_shadow, each.is_page, each.is_portrait] for each in samples])
    overview = functional.interpolate(image, (patches * PATCH,) * 2, mode="bilinear", antialias=True)
    with torch.autocast("cpu"):
        fields, kind = network(image, overview)
    error = fields[:, 1:] - stack([each.gain for each in samples])
    # An error matters as far as it shows, and it hardly shows on black.
    weight = trust * (0.5 + image.mean(1, keepdim=True))
    return torch.stack(
        [
            functional.binary_cross_entropy_with_logits(fields[:, :1], mask, 1 + 0.5 * mask),
            3 * (error.abs() * weight).mean(),
            6 * _outline(error, weight),
            0.15 * functional.binary_cross_entropy_with_logits(kind, kinds.clamp(min=0), (kinds >= 0).float()),
        ]
    )


def _outline(error: Tensor, weight: Tensor) -> Tensor:
    """The slope of the error, which is what the eye sees as a halo."""
    error, weight = functional.avg_pool2d(error, 2), -functional.max_pool2d(-weight, 2)
    down = error.diff(dim=2).abs() * torch.minimum(weight[:, :, 1:], weight[:, :, :-1])
    across = error.diff(dim=3).abs() * torch.minimum(weight[..., 1:], weight[..., :-1])
    return down.mean() + across.mean()
