"""The photos that training draws on, read once into memory as RGB."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from unshade.ops.arrays import Array

LABELS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text())


def read(path: Path, flags: int = cv2.IMREAD_COLOR_RGB) -> Array:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise SystemExit(f"cannot read {path}")
    scale = 768 / max(image.shape[:2])
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else image


def pairs(folder: Path, kind: str) -> list[tuple[Array, Array]]:
    """Each photo in `folder`/input with its namesake in `folder`/`kind`."""
    partners = {path.stem: path for path in (folder / kind).iterdir()}
    flags = cv2.IMREAD_GRAYSCALE if kind == "mask" else cv2.IMREAD_COLOR_RGB
    found = []
    for path in sorted((folder / "input").iterdir()):
        partner = partners.get(path.stem) or partners.get(path.name)
        if partner is None:
            raise SystemExit(f"{folder / kind} has no file for {path.name}")
        photo = read(path)
        found.append((photo, cv2.resize(read(partner, flags), photo.shape[1::-1])))
    return found


def labelled(data: Path) -> list[tuple[Array, Array]]:
    return pairs(data / "sbu", "mask") + pairs(data / "uiuc", "mask")


def undecided(data: Path) -> list[Path]:
    """The unlabelled photos that may show shadows."""
    photos = sorted((data / "unlabelled").glob("*/*"))
    return [path for path in photos if f"{path.parent.name}/{path.name}" not in LABELS["shadowless"]]


@dataclass
class Sources:
    labelled: list[tuple[Array, Array]]
    taught: list[tuple[Array, Array]]
    """Photos with the teacher's probabilities as their masks."""
    portraits: list[tuple[Array, Array]]
    shadowless: list[Array]
    faces: list[Array]
    plain_surfaces: list[Array]
    patterns: list[Array]

    @classmethod
    def read(cls, data: Path, taught: Path | None = None) -> "Sources":
        def surfaces(*names: str) -> list[Array]:
            return [read(path) for name in names for path in sorted((data / "surfaces" / name).iterdir())]

        def with_label(path: Path, folder: Path) -> tuple[Array, Array]:
            return read(path), read(folder / f"{path.stem}.png", cv2.IMREAD_GRAYSCALE)

        return cls(
            labelled=labelled(data),
            taught=[with_label(path, taught) for path in undecided(data)] if taught else [],
            portraits=pairs(data / "portraits", "target"),
            shadowless=[read(data / "unlabelled" / name) for name in LABELS["shadowless"]],
            faces=[_square(read(data / "unlabelled" / name), *box) for name, box in LABELS["faces"].items()],
            plain_surfaces=surfaces("polyhaven", "polyhaven", "kth-tips", "pavement"),
            patterns=surfaces("dtd"),
        )


def _square(photo: Array, x: float, y: float, share: float) -> Array:
    height, width = photo.shape[:2]
    side = round(share * min(height, width))
    left, top = np.clip(np.array([x * width, y * height]) - side / 2, 0, [width - side, height - side]).astype(int)
    return photo[top : top + side, left : left + side]
