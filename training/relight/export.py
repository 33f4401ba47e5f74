"""To the ONNX file that ships, and back from it. It stays in floating point, so that processors agree."""

import io
from pathlib import Path

import onnx
import torch
from onnx import TensorProto, compose, helper, parser

from training.relight.network import Pass, Relighter

_INPUTS = ("logs", "start", "cues")
_ATTENTION = """attention (query, key, values) => (means) {
    keys = Transpose <perm = [0, 2, 1]> (key)
    width = Shape <start = 2> (query)
    few = Shape <start = 2> (values)
    spare = Sub (width, few)
    none = Constant <value_ints = [0]> ()
    last = Constant <value_ints = [2]> ()
    pads = Concat <axis = 0> (none, spare)
    padded = Pad (values, pads, "", last)
    seen = com.microsoft.MultiHeadAttention <num_heads = 1, scale = 1.0> (query, keys, padded)
    means = Slice (seen, none, few, last)
}"""
"""The operator works block by block only if the values are as wide as the queries."""


def export(network: Relighter, path: Path) -> None:
    """One file holds both sets of weights, and its input `broad` chooses between them."""
    broad, fine = _exported(network.broad, "broad.", cues=5), _exported(network.fine, "fine.", cues=3)
    inputs = [*broad.graph.input, helper.make_tensor_value_info("broad", TensorProto.BOOL, [])]
    _fuse_attention(broad)
    for branch in (broad, fine):
        branch.graph.ClearField("input")
    choice = helper.make_node("If", ["broad"], ["log_gain"], then_branch=broad.graph, else_branch=fine.graph)
    output = helper.make_tensor_value_info("log_gain", TensorProto.FLOAT, [1, 3, None, None])
    graph = helper.make_graph([choice], "relight", inputs, [output])
    onnx.save(helper.make_model(graph, opset_imports=broad.opset_import, ir_version=broad.ir_version), path)


def restore(path: Path) -> Relighter:
    (choice,), network = onnx.load(path).graph.node, Relighter()
    stored = {each.name: onnx.numpy_helper.to_array(each) for part in choice.attribute for each in part.g.initializer}
    network.load_state_dict({name: torch.tensor(stored[name]) for name in network.state_dict()})
    return network


def _exported(part: Pass, prefix: str, cues: int) -> onnx.ModelProto:
    torch.onnx.export(
        part.eval(),
        (torch.rand(1, 3, 32, 48), torch.rand(1, 3, 32, 48), torch.rand(1, cues, 16, 24)),
        file := io.BytesIO(),
        input_names=list(_INPUTS),
        dynamic_axes={name: {axis: f"{name}_{axis}" for axis in (1, 2, 3)} for name in _INPUTS},
        opset_version=20,
        dynamo=False,
    )
    model = compose.add_prefix(onnx.load_from_string(file.getvalue()), prefix)
    for each in model.graph.input:
        name = each.name.removeprefix(prefix)
        model.graph.node.insert(0, helper.make_node("Identity", [name], [each.name]))
        each.name = name
    return model


def _fuse_attention(model: onnx.ModelProto) -> None:
    """Written out, the matching holds 40 MB of weights at once, and takes as long as all the convolutions."""
    nodes = list(model.graph.node)
    (softmax,) = (node for node in nodes if node.op_type == "Softmax" and "matching" in node.name)
    (scores,) = (node for node in nodes if node.output == softmax.input)
    (means,) = (node for node in nodes if softmax.output[0] in node.input)
    fused = parser.parse_graph(_ATTENTION)
    names = dict(zip(("query", "key", "values", "means"), (*scores.input, means.input[1], *means.output), strict=True))
    for ends in (each for node in fused.node for each in (node.input, node.output)):
        ends[:] = [names.get(name, name) for name in ends]
    nodes[nodes.index(means) : nodes.index(means) + 1] = fused.node
    model.graph.ClearField("node")
    model.graph.node.extend(node for node in nodes if node not in (scores, softmax))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
