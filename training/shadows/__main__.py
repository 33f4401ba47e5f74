"""Rebuild the shadow network, or fine-tune it on your own masks.

python -m training.shadows --data DATA --output unshade/models/shadows.onnx
python -m training.shadows --own MINE --steps 500 --output mine.onnx
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from training.shadows import export, fit, sources
from training.shadows.network import ShadowNetwork
from training.shadows.own_samples import OwnSampler
from training.shadows.samples import Sampler
from unshade import models
from unshade.settings.shadows import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the training sets, laid out as the model's card says")
    source.add_argument("--own", type=Path, help="a folder with photos in input/ and their masks in mask/")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--start", type=Path, help="a model to train further")
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for checkpoints; a stopped run resumes")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    args.work.mkdir(parents=True, exist_ok=True)
    checkpoint = args.work / f"{args.output.stem}.pt"
    if args.own:
        sampler = OwnSampler(sources.pairs(args.own, "mask"), rng)
    else:
        sampler = Sampler(sources.Sources.read(args.data), rng)
    if args.own or args.start:
        network, rate = export.restore(args.start or models.locate(Network())), 0.1 if args.own else 0.5
    else:
        network, rate = ShadowNetwork(), 1
        network.backbone.load_pretrained()
    fit.fit(network, sampler.draw, rng, args.steps, checkpoint, rate)
    export.export(network, args.output, (sampler.draw(320).image for _ in range(min(args.steps, 100))))
    checkpoint.unlink()


if __name__ == "__main__":
    main()
