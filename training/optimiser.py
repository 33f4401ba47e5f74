"""Muon (Jordan et al., 2024) for the convolutions, which reaches in minutes what Adam needs far longer for."""

from typing import Any

import torch
from torch import Tensor, nn

from training import checkpoint


class Optimiser:
    def __init__(self, network: nn.Module, heads: tuple[str, ...], rate: float = 1.0) -> None:
        """Layers with one of `heads` in their name give the network's answer, and are left to Adam."""
        learning = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        hidden = [name for name, weight in learning.items() if weight.ndim == 4 and not any(h in name for h in heads)]
        pretrained = [name for name in learning if ".blocks." in name]
        rest = [name for name in learning if name not in hidden + pretrained]
        self._network, self._rate = network, rate
        self._hidden = [learning[name] for name in hidden]
        self._momenta = [torch.zeros_like(weight) for weight in self._hidden]
        groups = [
            {"params": [learning[name] for name in names], "peak": peak}
            for names, peak in ((pretrained, 8e-5), (rest, 1.5e-3))
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Use up the gradients. The rate warms up, holds, and falls to nothing as `progress` reaches 1."""
        rate = self._rate * min(progress / 0.02 + 0.02, 1, (1 - progress) / 0.7)
        nn.utils.clip_grad_norm_(self._network.parameters(), 2.0)
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * rate
        self._adam.step()
        for weight, momentum in zip(self._hidden, self._momenta, strict=True):
            momentum.lerp_(weight.grad, 0.05)
            with checkpoint.halved_precision():
                direction = _orthogonal(weight.grad.lerp(momentum, 0.95).flatten(1))
            weight.mul_(1 - 1e-4 * rate).sub_(direction.reshape(weight.shape), alpha=0.006 * rate)
        self._network.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict(), "momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(state["adam"])
        self._momenta = state["momenta"]


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps towards the nearest orthogonal matrix."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix
