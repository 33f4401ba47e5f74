"""Muon (Jordan et al., 2024) for the convolutions, which reaches in minutes what Adam needs far longer for."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Optimiser:
    def __init__(self, network: nn.Module, rate: float = 1.0) -> None:
        learning = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        hidden = [
            name
            for name, weight in learning.items()
            if weight.ndim == 4 and not any(end in name for end in ("broad", "fine"))
        ]
        pretrained = [name for name in learning if ".blocks." in name]
        rest = [name for name in learning if name not in hidden + pretrained]
        self._weights = list(learning.values())
        self._momenta = {learning[name]: torch.zeros_like(learning[name]) for name in hidden}
        self._rate = rate
        groups = [
            {"params": [learning[name] for name in names], "peak": peak}
            for names, peak in ((pretrained, 4e-5), (rest, 1.5e-3))
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Use up the gradients. The rate warms up, holds, and falls to nothing as `progress` reaches 1."""
        rate = self._rate * min(progress / 0.02 + 0.02, 1, (1 - progress) / 0.7)
        nn.utils.clip_grad_norm_(self._weights, 2.0)
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * rate
        self._adam.step()
        for weight, momentum in self._momenta.items():
            momentum.lerp_(weight.grad, 0.05)
            direction = _orthogonal(weight.grad.lerp(momentum, 0.95).flatten(1))
            weight.mul_(1 - 1e-4 * rate).sub_(direction.reshape(weight.shape), alpha=0.006 * rate)
        _clear(self._weights)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps towards the nearest orthogonal matrix."""
    matrix = (matrix / (matrix.norm() + 1e-7)).bfloat16()
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix.float()


def _clear(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        weight.grad = None
