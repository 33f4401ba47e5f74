"""Networks in 8 bits, which run about three times as fast, and the way back to floating point."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime import quantization

from unshade.ops.arrays import Array

# Full-range weights overflow on processors without VNNI.
_WEIGHTS = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
_FLOAT_UNLESS_KNOWN = {"DefaultTensorType": onnx.TensorProto.FLOAT}


def convolutions(source: Path, path: Path, examples: Iterable[dict[str, Array]], chosen: Callable[[str], bool]) -> None:
    """Quantise the convolutions and sums whose names are `chosen`, for the ranges that they meet in `examples`."""
    nodes = [node.name for node in onnx.load(source).graph.node if chosen(node.name)]
    remaining = iter(examples)
    quantization.quantize_static(
        source,
        path,
        SimpleNamespace(get_next=lambda: next(remaining, None)),
        quantization.QuantFormat.QDQ,
        op_types_to_quantize=["Conv", "Add", "Relu"],
        nodes_to_quantize=nodes,
        activation_type=quantization.QuantType.QUInt8,
        extra_options=_FLOAT_UNLESS_KNOWN,
        **_WEIGHTS,
    )


def products(source: Path, path: Path) -> None:
    """Quantise the matrix products. A transformer's ranges vary too much to fix, so they are measured in each run."""
    quantization.quantize_dynamic(
        source, path, op_types_to_quantize=["MatMul"], extra_options=_FLOAT_UNLESS_KNOWN, **_WEIGHTS
    )


def weights(path: Path) -> dict[str, Array]:
    """A model's weights as float32, under the names that they had before."""
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    for quantised in [name for name in stored if name.endswith("_quantized")]:
        name, values = quantised.removesuffix("_quantized"), stored[quantised]
        scale = stored[f"{quantised}_scale" if values.dtype == np.int32 else f"{name}_scale"]
        stored[name] = values.astype(np.float32) * (scale[:, None, None, None] if values.ndim == 4 else scale)
    return stored
