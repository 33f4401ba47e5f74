"""Runs the networks."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unshade.errors import RecipeError
from unshade.ops.arrays import Array

_STRIDE = 16


@cache
def session(path: Path) -> Any:
    """An ONNX Runtime session on one thread. It loads on first use, because one made before a fork hangs the child."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A pattern is kept per input size, and an arena per network. From the heap, all stages use the same memory.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise RecipeError(f"{path} is not an ONNX model that can be loaded: {error}") from error


def padded(image: Array) -> Array:
    """Mirrored out to the sides that a U-Net needs."""
    height, width = image.shape[:2]
    return cv2.copyMakeBorder(image, 0, -height % _STRIDE, 0, -width % _STRIDE, cv2.BORDER_REFLECT)


def unshuffled(blocks: Array) -> Array:
    """2h×2w from 4×h×w: one plane for each corner of the 2×2 blocks."""
    rows = np.stack([cv2.merge(list(blocks[:2])), cv2.merge(list(blocks[2:]))], axis=1)
    return rows.reshape(2 * blocks.shape[1], -1)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
