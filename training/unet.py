"""The small U-Net of the glare and seam networks, with its optimiser and its ONNX file."""

import copy
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import quantise
from unshade.ops.arrays import Array

WIDTHS = (16, 32, 48, 64)
HAS_BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
"""Other processors emulate it, many times slower than float32."""


class Conv(nn.Module):
    """A convolution whose weights are one matrix, as the Muon optimiser wants them."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) * gain / (size * inputs**0.5))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight.view(self.weight.shape[0], self.size, self.size, -1).permute(0, 3, 1, 2)
        return functional.conv2d(features, weight, self.bias, self.stride, (self.size - 1) // 2)


class UNet(nn.Module):
    """From N×inputs×H×W, with sides divisible by 16, to N×outputs×H/2×W/2.

    The fast 8-bit convolutions take their inputs in fours.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = WIDTHS
        self.stem = Conv(inputs, half, 4, 2, gain=4)
        self.down = nn.ModuleList(Conv(a, b, 3, 2, gain=1.4) for a, b in pairwise(WIDTHS))
        self.study = nn.ModuleList(Conv(width, width, gain=0.7) for width in WIDTHS[1:])
        self.context = nn.ModuleList(Conv(sixteenth, sixteenth, gain=0.5) for _ in range(2))
        self.narrow = nn.ModuleList(Conv(b, a, 1, gain=0.7) for a, b in pairwise(WIDTHS))
        self.merge = nn.ModuleList(Conv(width, width, gain=1.2) for width in (half, quarter, eighth))
        self.head = Conv(half, outputs, 1, gain=0.3)

    def forward(self, planes: Tensor) -> Tensor:
        features = self.stem(planes).relu()
        skips = []
        for down, study in zip(self.down, self.study, strict=True):
            skips.append(features)
            features = down(features).relu()
            features = (features + study(features)).relu()
        for context in self.context:
            features = (features + context(features)).relu()
        for skip, narrow, merge in reversed(list(zip(skips, self.narrow, self.merge, strict=True))):
            features = merge(skip + functional.interpolate(narrow(features), scale_factor=2, mode="bilinear")).relu()
        answer: Tensor = self.head(features)
        return answer


class Learner:
    """Muon (Jordan et al., 2024) for the inner weights and Adam for the rest, slowing to a stop over `steps`.

    A network that is `trained` already gets a gentle Adam alone, as Muon's long steps would first undo what it knows.
    """

    def __init__(self, network: UNet, steps: int, trained: bool = False) -> None:
        weights = dict(network.named_parameters())
        optimisers: list[torch.optim.Optimizer] = []
        if not trained:
            inner = [name for name, each in weights.items() if each.ndim == 2 and name != "head.weight"]
            optimisers.append(torch.optim.Muon([weights.pop(name) for name in inner], lr=0.007, weight_decay=0.02))
        optimisers.append(torch.optim.AdamW(weights.values(), lr=0.0008 if trained else 0.002, weight_decay=0))
        self._network = network
        self._schedules = [
            torch.optim.lr_scheduler.LambdaLR(each, lambda step: min(step / 100, 1 - step / steps))
            for each in optimisers
        ]

    def step(self, loss: Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1)
        for schedule in self._schedules:
            schedule.optimizer.step()
            schedule.step()


def export(network: UNet, output: Path, names: tuple[str, str], examples: Iterable[Array]) -> None:
    """Write the network in 8 bits, with the ranges that it needs for these C×H×W inputs."""
    inputs = [example[None] for example in examples]
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(
            copy.deepcopy(network),
            (torch.from_numpy(inputs[0]),),
            exact := Path(folder, "exact.onnx"),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={names[0]: {2: "height", 3: "width"}},
            dynamo=False,
        )
        # In 8 bits the head's answer would be too coarse.
        quantise.convolutions(exact, output, ({names[0]: each} for each in inputs), lambda node: "/head/" not in node)


def load(network: UNet, model: Path) -> None:
    """Take the weights of an exported network."""
    stored, graph = quantise.weights(model), onnx.load(model).graph
    for inputs in (node.input for node in graph.node if node.op_type == "Conv"):
        weight, bias = (name.removesuffix("_DequantizeLinear_Output") for name in inputs[1:])
        kernel = torch.tensor(stored[weight]).permute(0, 2, 3, 1)
        # A glare model in floating point has no weights for a fourth input.
        kernel = functional.pad(kernel, (0, -kernel.shape[3] % 4))
        layer = network.get_submodule(bias.removesuffix(".bias"))
        layer.load_state_dict({"weight": kernel.flatten(1), "bias": torch.tensor(stored[bias])})
