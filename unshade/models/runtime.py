"""Runs the networks."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from unshade.errors import RecipeError


@cache
def session(path: Path) -> Any:
    """An ONNX Runtime session on one thread. It loads on first use, because one made before a fork hangs the child."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A pattern is kept per input size, so memory would grow with the variety of photos.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise RecipeError(f"{path} is not an ONNX model that can be loaded: {error}") from error
