"""Runs the networks."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unshade.errors import RecipeError
from unshade.ops.arrays import Array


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


def padded(image: Array, stride: int = 16) -> Array:
    """Mirrored out to the sides that a U-Net needs."""
    below, beside = (-length % stride for length in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REFLECT) if below or beside else image


def planar(image: Array) -> Array:
    """1×c×h×w from h×w×c."""
    planes = np.empty((1, image.shape[2], *image.shape[:2]), image.dtype)
    cv2.split(image, list(planes[0]))
    return planes


def unshuffled(blocks: Array) -> Array:
    """2h×2w from 4×h×w: one plane for each corner of the 2×2 blocks."""
    rows = np.stack([cv2.merge(list(blocks[:2])), cv2.merge(list(blocks[2:]))], axis=1)
    return rows.reshape(2 * blocks.shape[1], -1)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
