"""To the ONNX file that ships, and back from it for fine-tuning."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from training import quantise
from training.shadows.network import ShadowNetwork
from unshade.detect.network import network_inputs
from unshade.ops.arrays import Array
from unshade.settings.shadows import Network


def export(network: ShadowNetwork, path: Path, photos: Iterable[Array]) -> None:
    """Write the network in 8 bits, with the ranges that it needs for these uint8 `photos`."""
    inputs = torch.rand(1, 3, 64, 96), torch.rand(1, 3, 56, 84)
    sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("image", "overview", "fields")}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        exact, halfway = Path(folder, "exact.onnx"), Path(folder, "halfway.onnx")
        torch.onnx.export(
            network.eval(),
            inputs,
            exact,
            input_names=["image", "overview"],
            output_names=["fields", "kind"],
            dynamic_axes=sizes,
            opset_version=20,
            dynamo=False,
        )
        quantise.products(exact, halfway)
        examples = (network_inputs(photo, Network()) for photo in photos)
        quantise.convolutions(halfway, path, examples, _in_the_u_net)


def restore(path: Path) -> ShadowNetwork:
    """The network in an exported file, in floating point again."""
    stored, network = quantise.weights(path), ShadowNetwork()
    network.load_state_dict({name: torch.tensor(stored[name]) for name in network.state_dict()})
    return network


def _in_the_u_net(node: str) -> bool:
    """What goes in and what comes out need more than 8 bits."""
    return node.startswith("/decoder/") and not node.startswith(("/decoder/senses/", "/decoder/answer/"))
