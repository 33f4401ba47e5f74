"""The photos that training draws on, read once into memory as RGB."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from training.shadows.corrected import CORRECTIONS, Corrected
from unshade.ops.arrays import Array

LABELS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text())


def read(path: Path, flags: int = cv2.IMREAD_COLOR_RGB, longest: int = 840) -> Array:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise SystemExit(f"cannot read {path}")
    scale = longest / max(image.shape[:2])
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


@dataclass
class Sources:
    labelled: list[tuple[Array, Array]]
    portraits: list[tuple[Array, Array]]
    shadowless: list[Array]
    unlit: list[Array]
    faces: list[Array]
    plain_surfaces: list[Array]
    patterns: list[Array]
    aerial: list[Array]
    """Drone frames under cloud."""
    orthophotos: list[Array]
    """The sunny tiles that have the fewest shadows of their own."""
    city: list[Corrected]
    everyday: list[Corrected]
    cutouts: list[Array]
    """People, animals and things, as RGBA."""
    srd: list[tuple[Path, Path]]
    """Real pairs, which are too many to hold."""
    traced: list[Path]

    @classmethod
    def read(cls, data: Path) -> "Sources":
        def surfaces(*names: str) -> list[Array]:
            return [read(path) for name in names for path in sorted((data / "surfaces" / name).iterdir())]

        def corrected(folder: str) -> list[Corrected]:
            names = [name for name in CORRECTIONS if name.startswith(folder)]
            return [Corrected.of(read(data / name), **CORRECTIONS[name]) for name in names]

        tiles = [read(path) for path in sorted((data / "aerial/city").iterdir())]
        return cls(
            labelled=labelled(data),
            portraits=pairs(data / "portraits", "target"),
            shadowless=[read(data / "unlabelled" / name) for name in LABELS["shadowless"]],
            unlit=[read(data / "unlabelled" / name) for name in LABELS["unlit"]],
            faces=[_square(read(data / "unlabelled" / name), *box) for name, box in LABELS["faces"].items()],
            plain_surfaces=surfaces("polyhaven", "polyhaven", "kth-tips", "pavement"),
            patterns=surfaces("dtd"),
            aerial=[read(path, longest=1500) for path in sorted((data / "aerial/overcast").iterdir())],
            orthophotos=sorted(tiles, key=lambda tile: np.mean(tile[::4, ::4, 0] < 80))[: len(tiles) // 2],
            city=corrected("aerial/"),
            everyday=corrected("unlabelled/"),
            cutouts=[
                read(path, cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]] for path in sorted((data / "cutouts").iterdir())
            ],
            srd=list(zip(*(sorted((data / "srd" / kind).iterdir()) for kind in ("input", "target")), strict=True)),
            traced=sorted((data / "traced").glob("*.npz")),
        )


def _square(photo: Array, x: float, y: float, share: float) -> Array:
    height, width = photo.shape[:2]
    side = round(share * min(height, width))
    left, top = np.clip(np.array([x * width, y * height]) - side / 2, 0, [width - side, height - side]).astype(int)
    return photo[top : top + side, left : left + side]
