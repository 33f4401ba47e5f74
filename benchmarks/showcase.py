"""Draws the README's picture, the demo's photos over their default results: `python -m benchmarks.showcase`."""

import cv2
import numpy as np

import unshade
from tests.support import demo

HEIGHT = 300


def main() -> None:
    columns = []
    for name in ("wall.jpg", "path.jpg", "page.jpg"):
        before = demo.samples()[name][0]
        size = round(HEIGHT * before.shape[1] / before.shape[0]), HEIGHT
        pair = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (before, unshade.process(before).image)
        )
        columns.append(np.vstack([np.pad(each, ((3, 3), (3, 3), (0, 0)), constant_values=255) for each in pair]))
    cv2.imwrite("docs/before-after.jpg", np.hstack(columns)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])


if __name__ == "__main__":
    main()
