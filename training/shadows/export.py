"""To the ONNX file that ships, and back from it for fine-tuning."""

import tempfile
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from training.shadows.network import ShadowNetwork


def export(network: ShadowNetwork, path: Path) -> None:
    """Write the network with its transformer in 8 bits."""
    inputs = torch.rand(1, 3, 64, 96), torch.rand(1, 3, 56, 84)
    sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("image", "overview", "fields")}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        exact = Path(folder, "exact.onnx")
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
        quantize_dynamic(
            exact,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Full-range weights overflow on processors without VNNI.
            reduce_range=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def restore(path: Path) -> ShadowNetwork:
    """The network in an exported file, in floating point again."""
    stored = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in onnx.load(path).graph.initializer}
    network = ShadowNetwork()
    network.load_state_dict(
        {
            name: stored[name] if name in stored else stored[f"{name}_quantized"] * stored[f"{name}_scale"]
            for name in network.state_dict()
        }
    )
    return network
