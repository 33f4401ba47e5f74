"""A slower, larger detector that labels the unlabelled photos: all of DINOv2-small, frozen, on a finer grid."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.shadows import sources
from training.shadows.network import ShadowNetwork
from training.shadows.optimiser import Optimiser
from unshade.ops.arrays import Array

OVERVIEW, SIDE, BATCH = 364, 256, 8


def label(data: Path, out: Path, steps: int) -> None:
    """Learn from the photos with masks, then write a probability map for each undecided photo."""
    network = ShadowNetwork(depth=12, tuned=0)
    network.backbone.load_pretrained()
    photos, masks = zip(*sources.labelled(data), strict=True)
    images, truths = (torch.cat([_tensor(each, SIDE) for each in group]) for group in (photos, masks))
    features = torch.cat([_features(network, photo) for photo in photos])
    optimiser = Optimiser(network.decoder)
    for step in range(steps):
        chosen = torch.randint(len(images), (BATCH,))
        image, meaning, truth = (each[chosen].flip([3] * (step % 2)) for each in (images, features, truths))
        logits = _logits(network, image ** (0.8 + 0.45 * torch.rand(BATCH, 1, 1, 1)), functional.dropout(meaning, 0.2))
        functional.binary_cross_entropy_with_logits(logits, truth).backward()
        optimiser.step(step / steps)
    out.mkdir(parents=True, exist_ok=True)
    for path in sources.undecided(data):
        photo = sources.read(path)
        with torch.no_grad():
            probability = _logits(network, _tensor(photo, SIDE), _features(network, photo)).sigmoid()[0, 0].numpy()
        cv2.imwrite(str(out / f"{path.stem}.png"), cv2.resize((probability * 255).astype(np.uint8), photo.shape[1::-1]))


def _tensor(image: Array, side: int) -> Tensor:
    square = np.atleast_3d(cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA))
    return torch.from_numpy(square)[None].permute(0, 3, 1, 2) / 255


@torch.no_grad()
@torch.autocast("cpu")
def _features(network: ShadowNetwork, photo: Array) -> Tensor:
    return network.backbone(_tensor(photo, OVERVIEW))[0].bfloat16()


@torch.autocast("cpu")
def _logits(network: ShadowNetwork, image: Tensor, meaning: Tensor) -> Tensor:
    return network.decoder(image.contiguous(memory_format=torch.channels_last), meaning)[:, :1]
