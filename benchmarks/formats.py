"""Time and memory of reading and writing each format: `python -m benchmarks.formats`.

Every case runs in a new process, on one thread, beside OpenCV's decode and encode of the same file.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from PIL import Image

from unshade.files import render
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import open_photo
from unshade.recipe import Recipe

_T = TypeVar("_T")
SETTINGS: dict[str, dict[str, Any]] = {
    "jpg": {"quality": 92},
    "png": {"compress_level": 1},
    "tif": {"compression": "tiff_lzw", "tiffinfo": {317: 2}},
    "webp": {"quality": 90, "method": 0},
    "avif": {"speed": 10},
    "heic": {"enc_params": {"preset": "ultrafast"}},
}


def write_sample(path: Path, megapixels: float, *, shaded: bool = True) -> None:
    """The rendered brick wall, mirrored until it has that size, under one large shadow or none."""
    import pillow_heif

    from tests.support import demo

    pillow_heif.register_heif_opener()
    wall, side = demo.brick_wall(), 4 * round((megapixels * 1e6 / 12) ** 0.5 / 4)
    photo: Array = np.pad(wall, ((0, 3 * side), (0, 4 * side), (0, 0)), "symmetric")[: 3 * side, : 4 * side].copy()
    cover = cv2.resize(demo.walker(*wall.shape[:2]).astype(np.float32), (4 * side, 3 * side))
    for top in range(0, len(photo) * shaded, 256):
        photo[top : top + 256] = demo.cast(photo[top : top + 256], cover[top : top + 256], demo.SKY)
    Image.fromarray(photo).save(path, **SETTINGS[path.suffix[1:]])


def read_and_write(data: bytes) -> None:
    photo = open_photo(data)
    page = photo.read(0)
    page.changed = True
    photo.write(0, page)
    photo.finish()


def with_opencv(data: bytes, extension: str) -> None:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    quality = {".jpg": [cv2.IMWRITE_JPEG_QUALITY, 92], ".webp": [cv2.IMWRITE_WEBP_QUALITY, 92]}
    cv2.imencode(extension, pixels, quality.get(extension, []))


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three runs, or of fewer where they are long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 2:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(path: Path, preset: str | None) -> list[str]:
    """CPU time and the process's peak memory, for the codec alone or for a whole preset."""
    cv2.setNumThreads(1)
    data, copied = path.read_bytes(), []
    if preset is None:
        seconds = cpu_seconds(lambda: read_and_write(data))
    else:
        recipe = Recipe.preset(preset)
        render(small_sample(), recipe, OutputOptions())  # Loads the models and kernels.
        seconds = cpu_seconds(lambda: copied.append(render(data, recipe, OutputOptions()).data is None))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [f"{seconds:.2f} s" + " (found no shadow)" * any(copied), f"{peak / 1e6:.0f} MB"]


def measure_opencv(path: Path) -> float | None:
    cv2.setNumThreads(1)
    data = path.read_bytes()
    return None if path.suffix == ".heic" else cpu_seconds(lambda: with_opencv(data, path.suffix))


def small_sample() -> bytes:
    photo = np.random.default_rng(0).normal(180, 4, (240, 320, 3))
    photo[60:180, 80:200] /= 2
    return cv2.imencode(".jpg", photo.astype(np.uint8))[1].tobytes()


def in_new_process(function: Callable[..., _T], *arguments: object) -> _T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(path: Path, megapixels: float, preset: str) -> str:
    in_new_process(write_sample, path, megapixels)
    peer = in_new_process(measure_opencv, path)
    cells = [path.suffix[1:], f"{megapixels:g}", "-" if peer is None else f"{peer:.2f} s"]
    cells += in_new_process(measure, path, None) + in_new_process(measure, path, preset)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    every = ["jpg:12", "jpg:24", "jpg:120", "png:12", "tif:12", "webp:12", "avif:12", "heic:12"]
    parser = argparse.ArgumentParser(description="Time and memory of reading and writing each format.")
    parser.add_argument("cases", nargs="*", default=every, metavar="EXTENSION:MEGAPIXELS")
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()
    print(f"| Format | Megapixels | OpenCV | Read and write | Peak memory | With `{arguments.preset}` | Peak memory |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for extension, _, megapixels in (case.partition(":") for case in arguments.cases):
            print(row(Path(folder) / f"sample.{extension}", float(megapixels), arguments.preset), flush=True)


if __name__ == "__main__":
    main()
