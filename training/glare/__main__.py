"""Train the glare network: python -m training.glare --data DIR"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training import unet
from training.glare.batches import WITH_GLARE, Batches
from training.glare.false_alarms import false_alarms
from training.glare.samples import Sources
from unshade.despecular.glare.fields import HIGHEST_FLOOR, STEEPEST_SLOPE, baseline, network_input
from unshade.models import locate
from unshade.ops.arrays import Array
from unshade.settings.glare import Glare

_CHECKPOINT = 400
"""Steps between two writes of the model."""


class GlareNet(unet.UNet):
    """Takes square roots of sRGB values, 0 to 1, and gives the logits that `Answer` describes."""

    def __init__(self) -> None:
        super().__init__(4, 8)
        self.head.bias.data[:7] = -3

    def forward(self, photo: Tensor) -> Tensor:
        return super().forward(torch.cat([photo, photo[:, :1]], 1) - 0.6)


def train(sources: Sources, steps: int, seed: int, output: Path, start: Path | None = None) -> None:
    torch.manual_seed(seed)
    misleading = list(false_alarms(start, sources.photos)) if start else []
    network, batches = GlareNet(), Batches(np.random.default_rng(seed), sources, misleading)
    if start:
        unet.load(network, start)
    learner, recent = unet.Learner(network, steps, trained=start is not None), []
    for step in range(1, steps + 1):
        batch = batches.draw()
        found, restored = losses(network, batch)
        learner.step(found.mean() + restored)
        batches.remember_hardest(batch, found.detach().numpy())
        recent.append([found[:WITH_GLARE].mean().item(), found[WITH_GLARE:].mean().item(), restored.item()])
        if step % _CHECKPOINT == 0 or step == steps:
            means = np.mean(recent[-_CHECKPOINT:], axis=0).round(4)
            print(f"step {step}: missed, false, restored {means}, {time.process_time():.0f} s", flush=True)
            photos = np.concatenate([batches.draw()[..., :3] for _ in range(8)])
            unet.export(network, output, ("photo", "glare"), network_input(photos).transpose(0, 3, 1, 2))


def losses(network: GlareNet, batch: Array) -> tuple[Tensor, Tensor]:
    """Each sample's error in the mask, and the mean error of the surface restored in the samples with glare."""
    shown = torch.from_numpy(network_input(batch[..., :3]))
    with torch.autocast("cpu", torch.bfloat16, enabled=unet.HAS_BFLOAT16):
        logits = network(shown.permute(0, 3, 1, 2))
    logits = logits.float().contiguous()
    planes = torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous()
    mask = functional.pixel_unshuffle((planes[:, 6:] > 127).float(), 2)
    floors = torch.from_numpy(np.stack([baseline(sample[..., :3]) for sample in batch[:WITH_GLARE]]))[:, None]
    near = torch.from_numpy(np.stack([cv2.blur(sample[..., 6], (25, 25)) > 0 for sample in batch[:WITH_GLARE]]))[
        :, None
    ]
    photo, matt = (planes[:WITH_GLARE, :6] / 255).chunk(2, dim=1)
    return _mask_loss(logits[:, :4], mask), _surface_loss(logits[:WITH_GLARE, 4:], floors, photo, matt, near)


def _mask_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy, plus Dice so that a small highlight, or a small false one, counts as much as a large one."""
    axes, chance = (1, 2, 3), logits.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(logits, mask, reduction="none").mean(axes)
    dice = (2 * (chance * mask).sum(axes) + 60) / ((chance * chance + mask).sum(axes) + 60)
    return 3 * entropy + 1 - dice + 0.02 * _worst_false_alarm(logits, mask)


def _worst_false_alarm(logits: Tensor, mask: Tensor) -> Tensor:
    """Each sample's cross-entropy at its likeliest pixel away from glare. A few sure pixels are enough to do harm."""
    near = functional.max_pool2d(mask.amax(1, keepdim=True), 7, 1, 3)
    return functional.softplus((logits - 100 * near).amax((1, 2, 3)))


def _surface_loss(logits: Tensor, baselines: Tensor, photo: Tensor, matt: Tensor, near: Tensor) -> Tensor:
    """Counts mostly `near` glare, where the answer is used. Elsewhere it would teach the network to hedge."""
    shares = logits.sigmoid()
    fields = torch.cat([STEEPEST_SLOPE * shares[:, :3], HIGHEST_FLOOR * shares[:, 3:] * baselines], dim=1)
    slopes, floor = torch.split(functional.interpolate(fields, scale_factor=2, mode="bilinear"), 3, dim=1)
    restored = photo - slopes * (photo.amin(1, keepdim=True) - floor).relu()
    # An error shows more in a dim photo.
    error = (restored - matt) / (1.4 * photo.mean((1, 2, 3), keepdim=True) + 0.15)
    cost = functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.08, reduction="none")
    return 70 * (cost * (0.25 + 0.75 * near)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that unshade/models/glare.md describes")
    parser.add_argument("--output", type=Path, default=locate(Glare()))
    parser.add_argument("--start", type=Path, help="a glare model to train further, in place of random weights")
    parser.add_argument("--steps", type=int, default=25_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    train(Sources.load(args.data), args.steps, args.seed, args.output, args.start)


if __name__ == "__main__":
    main()
