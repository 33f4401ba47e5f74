"""What a picture costs as an array, a Pillow image, a PDF and a RAW file: `python -m benchmarks.interfaces`."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rawpy
from PIL import Image

from benchmarks.formats import cpu_seconds, write_sample
from benchmarks.rig.stage import local_folder, print_table
from tests.photo.raw_files import dng
from unshade import Recipe, process
from unshade.files import render
from unshade.output import OutputOptions

Work = Callable[[], object]


def with_rawpy(data: bytes) -> None:
    with rawpy.imread(io.BytesIO(data)) as file:
        cv2.imencode(".jpg", file.postprocess(use_camera_wb=True))


def cases(photo: Path) -> Iterator[tuple[str, Work, Work]]:
    image, pdf = Image.open(photo).convert("RGB"), io.BytesIO()
    image.save(pdf, "PDF", quality=92)
    as_jpeg = partial(render, photo.read_bytes(), Recipe(), OutputOptions())
    raw = dng((np.asarray(image.convert("L")) / 255) ** 2.2 / 2)
    yield "`process` on an array, beside the JPEG", partial(process, np.asarray(image)), as_jpeg
    yield "`process` on a Pillow image, beside the JPEG", partial(process, image), as_jpeg
    yield "a PDF of one page, beside the JPEG", partial(render, pdf.getvalue(), Recipe(), OutputOptions()), as_jpeg
    develop = partial(render, raw, Recipe(), OutputOptions(format="jpeg"))
    yield "a DNG to JPEG, beside rawpy and OpenCV", develop, partial(with_rawpy, raw)


def main() -> None:
    cv2.setNumThreads(1)
    rows = []
    with local_folder() as folder:
        for megapixels in (0.3, 12):
            write_sample(photo := folder / "photo.jpg", megapixels)
            process(Image.open(photo))  # Loads the models and kernels.
            for name, *works in cases(photo):
                ours, peer = map(cpu_seconds, works)
                rows.append([name, f"{megapixels:g}", f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.1f}×"])
    print_table(["Interface", "Megapixels", "CPU time", "Peer", "Ratio"], rows)


if __name__ == "__main__":
    main()
