"""Train the relighting network.

python -m training.relight --data DATA --output unshade/models/relight.onnx
"""

import argparse
from pathlib import Path

import torch

from training.relight import export, fit, scenes
from training.relight.network import Relighter
from training.shadows.sources import Sources
from unshade.settings.shadows import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the training sets, as the model's card lays them out")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--start", type=Path, help="a model to train further")
    parser.add_argument("--detector", help="the detector whose masks are learnt from, in place of the shipped one")
    parser.add_argument("--scenes", type=int, default=12000, help="each takes 1.5 MB in the work folder")
    parser.add_argument("--steps", type=int, default=40000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for checkpoints; a stopped run resumes")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    pool, state = args.work / "scenes", args.work / f"relight-{args.seed}.pt"
    scenes.fill(pool, args.scenes, Sources.read(args.data), Network(model=args.detector), args.seed)
    network = export.restore(args.start) if args.start else Relighter()
    fit.fit(network, pool, args.steps, state, 0.7 if args.start else 1, args.seed)
    export.export(network, args.output)


if __name__ == "__main__":
    main()
