"""The whole pipeline beside the codec, on one core: `python -m benchmarks.speed [--data DIR]`.

DIR has large JPEGs in look/large and 640×425 photos in dev/uiuc/input. Without it, the demo's pictures are timed.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2

import unshade
from benchmarks.formats import cpu_seconds, with_opencv, write_sample
from tests.support import demo
from tests.support.commands import UNSHADE

PRESETS = "default", "guo", "bhattacharyya"


def large_photos(paths: list[Path], folder: Path) -> None:
    print("| File to file | Megapixels | Changed | OpenCV | `default` | Ratio | `guo` | `bhattacharyya` |")
    print("|---" * 8 + "|")
    for path in paths:
        out = folder / "out.jpg"
        codec = cpu_seconds(partial(with_opencv, path.read_bytes(), ".jpg"))
        result = unshade.process_file(path, out)
        default, *others = (cpu_seconds(partial(unshade.process_file, path, out, preset)) for preset in PRESETS)
        cells = [path.name, f"{result.width * result.height / 1e6:.0f}", "yes" if result.data else "no"]
        cells += [_ms(codec), _ms(default), f"{default / codec:.1f}×", *map(_ms, others)]
        print(f"| {' | '.join(cells)} |", flush=True)


def small_photos(paths: list[Path], large: Path) -> None:
    photos = [cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), (640, 425)) for path in paths]
    codec = cpu_seconds(partial(with_opencv, large.read_bytes(), ".jpg"))
    steps = ("despecular", "detect", "matte", "relight", "apply")
    print(f"\n| 640×425, median of {len(photos)} | Whole | Of OpenCV's for {large.name} | {' | '.join(steps)} |")
    print("|---" * 8 + "|")
    for preset in PRESETS:
        unshade.process(photos[0], preset)
        timings = [unshade.process(photo, preset).timings for photo in photos]
        whole = statistics.median(cpu_seconds(partial(unshade.process, photo, preset)) for photo in photos)
        parts = [statistics.median(each.get(step, 0) for each in timings) for step in steps]
        print(f"| `{preset}` | {_ms(whole)} | {whole / codec:.1f}× | {' | '.join(map(_ms, parts))} |", flush=True)


def cold_commands(path: Path, folder: Path) -> None:
    settings = {"UNSHADE_DATABASE_URL": f"sqlite:///{folder}/ledger", "NUMBA_CACHE_DIR": str(folder / "kernels")}
    print("\n| `unshade run` on one photo | Wall time |\n|---|---|")
    for name in ("the very first time", "afterwards"):
        start = time.perf_counter()
        subprocess.run(
            [UNSHADE, "run", path, folder / name], env=os.environ | settings, check=True, capture_output=True
        )
        print(f"| {name} | {time.perf_counter() - start:.1f} s |", flush=True)


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sample(wall := folder / "rendered wall.jpg", 12)
        cv2.imwrite(str(small := folder / "small.png"), demo.samples()["wall.jpg"][0][..., ::-1])
        write_sample(lit := folder / "rendered wall, no shadow.jpg", 12, shaded=False)
        large_photos([wall, lit, *(sorted((data / "look/large").iterdir()) if data else [])], folder)
        small_photos(sorted((data / "dev/uiuc/input").iterdir())[::4] if data else [small], wall)
        cold_commands(wall, folder)


if __name__ == "__main__":
    main()
