"""Train the seam network: python -m training.seams --data DIR"""

import argparse
import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training import quantise, unet
from training.seams.drafts import BAND, HUE, INPUTS, LACKING, WEIGHT, Drafts
from training.shadows.sources import Sources
from unshade.models import locate
from unshade.ops.arrays import Array
from unshade.relight.local_ratio import seam
from unshade.settings.shadows import LocalRatio

BATCH = 16


def train(drafts: Drafts, steps: int, output: Path, first_photos: int = 300) -> None:
    rng, network = drafts.rng, unet.UNet(8, 6)
    torch.nn.init.zeros_(network.head.weight)
    learner, recent = unet.Learner(network, steps), []
    # Drafting a photo costs more than learning from it, so each crop is shown several times.
    crops = deque((crop for _ in range(first_photos) for crop in drafts.crops()), maxlen=10_000)

    def any_crop() -> Array:
        crop = np.rot90(crops[rng.integers(len(crops))], rng.integers(4), (1, 2))
        return crop[:, :: rng.choice([1, -1])]

    for step in range(1, steps + 1):
        crops.extend(drafts.crops() if step % 3 == 0 else [])
        batch = torch.from_numpy(np.stack([any_crop() for _ in range(BATCH)])).float()
        with torch.autocast("cpu", torch.bfloat16):
            answer = network(batch[:, INPUTS].contiguous(memory_format=torch.channels_last))
        loss = _ghost(_change(answer.float().contiguous(), batch) - batch[:, LACKING], batch[:, WEIGHT])
        learner.step(loss)
        recent.append([loss.item(), _ghost(batch[:, LACKING], batch[:, WEIGHT]).item() if step % 10 == 0 else np.nan])
        if step % 1000 == 0 or step == steps:
            mended, unmended = np.nanmean(recent[-1000:], axis=0)
            print(f"step {step}: loss {mended:.4f}, unmended {unmended:.4f}, {time.process_time():.0f} s", flush=True)
            unet.export(network, output, ("draft", "mend"), (any_crop()[INPUTS].astype(np.float32) for _ in range(150)))
            quantise.take_bytes(output)


def _change(answer: Tensor, batch: Tensor) -> Tensor:
    """What `seam.mend` adds to the gain."""
    tints = functional.conv2d(answer[:, 4:], torch.from_numpy(seam.FROM_TINTS)[..., None, None])
    tints = functional.interpolate(tints, scale_factor=2, mode="bilinear")
    return (functional.pixel_shuffle(answer[:, :4], 2) * batch[:, HUE] + tints) * (batch[:, BAND] * seam.UNIT)


def _ghost(error: Tensor, weight: Tensor) -> Tensor:
    """The slope of the error at three scales. Its level counts little, being mostly the whole shadow's."""
    total = (error.abs() * weight).mean()
    for share in (4, 4, 2):
        total = total + share * (error.diff(dim=2).abs() * weight[:, :, 1:]).mean()
        total = total + share * (error.diff(dim=3).abs() * weight[..., 1:]).mean()
        error, weight = functional.avg_pool2d(error, 2), weight[..., ::2, ::2]
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that unshade/models/shadows.md describes")
    parser.add_argument("--output", type=Path, default=locate(LocalRatio()))
    parser.add_argument("--steps", type=int, default=26_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    train(Drafts(Sources.read(args.data), np.random.default_rng(args.seed)), args.steps, args.output)


if __name__ == "__main__":
    main()
