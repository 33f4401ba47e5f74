"""How well the corrections of overlapping drone frames agree on the ground that they share.

    python -m benchmarks.frames SURVEY... [--worst DIR]

Each SURVEY is a folder of one flight's frames.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

import unshade
from unshade.ops.arrays import Array

TARGET = 0.15
WIDTH = 1000
"""Frames are relit at full size, and compared at this width."""
NEIGHBOURS = 2
LEAST_MATCHES = 30
BLUR = 2
"""In pixels: what registration may be off by."""
LEAST_GROUND, LEAST_RELIT = 0.1, 0.005
"""A pair counts if it shares so much of a frame, and if so much of that is relit in either frame."""
VISIBLE = 0.1
"""The smallest log gain that counts as relit."""


@dataclass
class Frame:
    name: str
    before: Array
    after: Array
    points: Array
    descriptors: Array

    @classmethod
    def of(cls, path: Path) -> "Frame":
        photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        size = WIDTH, round(WIDTH * photo.shape[0] / photo.shape[1])
        before, after = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (photo, unshade.process(photo).image)
        )
        points, descriptors = cv2.SIFT.create(1000).detectAndCompute(_grey(before), None)
        return cls(path.name, before, after, cv2.KeyPoint.convert(points), descriptors)


@dataclass
class Pair:
    """Two frames before and after relighting, both in the first one's pixels."""

    name: str
    befores: list[Array]
    afters: list[Array]
    ground: Array

    def corrections(self) -> list[Array]:
        return [_log(after) - _log(before) for before, after in zip(self.befores, self.afters, strict=True)]

    def in_one_light(self) -> list[Array]:
        """The corrections, with the second scaled in each channel to the first's depth where both are relit.

        That is about the most that one light, fixed for the whole flight, could do.
        """
        one, other = self.corrections()
        both = self.ground & (np.minimum(one, other).mean(axis=2) > VISIBLE)
        return [one, other * (one[both].sum(axis=0) + 1) / (other[both].sum(axis=0) + 1)]

    def control(self) -> list[Array]:
        """A correction that depends on brightness alone, and so differs only by the measurement's own error."""
        levels = [_log(each).mean(axis=2, keepdims=True) for each in self.befores]
        return [np.clip(np.median(each[self.ground]) - each - 0.3, 0, None) for each in levels]

    def disagreement(self, corrections: list[Array]) -> tuple[float, float] | None:
        """The corrections' difference over their mean; and the part of that from ground relit in only one frame."""
        one, other = (_blurred(each)[self.ground].reshape(self.ground.sum(), -1) for each in corrections)
        less, more = np.sort([one.mean(axis=1), other.mean(axis=1)], axis=0)
        if (more > VISIBLE).mean() < LEAST_RELIT:
            return None
        differences, whole = np.abs(one - other), (np.abs(one) + np.abs(other)).sum() / 2
        return differences.sum() / whole, differences[(more > VISIBLE) & (less < more / 4)].sum() / whole

    def picture(self) -> Array:
        one, other = (_blurred(each).mean(axis=2) for each in self.corrections())
        gains = np.dstack([one, other, other]) * 200 + 40 * self.ground[..., None]  # Grey where they agree.
        tiles = [self.befores[0], gains.clip(0, 255).astype(np.uint8)], self.afters
        return np.vstack([np.hstack(row) for row in tiles])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("surveys", type=Path, nargs="+")
    parser.add_argument("--worst", type=Path, metavar="DIR", help="draw each flight's three worst pairs here")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Flight | Pairs | Within 15% | Median | Ninth decile | Relit in one frame only | In one light | Control |")
    print("|---" * 8 + "|")
    everything = []
    for survey in arguments.surveys:
        pairs = neighbours([Frame.of(path) for path in sorted(survey.iterdir())])
        scored = [(found, pair) for pair in pairs if (found := pair.disagreement(pair.corrections()))]
        figures = [
            (*found, *((pair.disagreement(each) or [np.nan])[0] for each in (pair.in_one_light(), pair.control())))
            for found, pair in scored
        ]
        everything += figures
        _print_row(survey.name, figures)
        if arguments.worst:
            arguments.worst.mkdir(parents=True, exist_ok=True)
            for (share, _), pair in sorted(scored, key=lambda each: each[0])[-3:]:
                name = f"{survey.name}-{100 * share:03.0f}-{pair.name}.png"
                cv2.imwrite(str(arguments.worst / name), pair.picture()[..., ::-1])
    _print_row("all", everything)


def neighbours(frames: list[Frame]) -> Iterator[Pair]:
    """Each frame with those that it has the most features in common with."""
    fits = {(i, j): _homography(frames[i], frames[j]) for i, j in combinations(range(len(frames)), 2)}
    ranked = sorted((key for key, (count, _) in fits.items() if count >= LEAST_MATCHES), key=lambda key: -fits[key][0])
    chosen = {key for index in range(len(frames)) for key in [each for each in ranked if index in each][:NEIGHBOURS]}
    for i, j in sorted(chosen):
        pair = _registered(frames[i], frames[j], fits[i, j][1])
        if pair.ground.mean() >= LEAST_GROUND:
            yield pair


def _homography(one: Frame, other: Frame) -> tuple[int, Array | None]:
    """From `other` to `one`, with the number of matches that fit it."""
    candidates = cv2.BFMatcher().knnMatch(one.descriptors, other.descriptors, k=2)
    matches = [(best.queryIdx, best.trainIdx) for best, second in candidates if best.distance < 0.75 * second.distance]
    if len(matches) < LEAST_MATCHES:
        return 0, None
    here, there = np.transpose(matches)
    homography, fitting = cv2.findHomography(other.points[there], one.points[here], cv2.RANSAC, 4)
    return int(fitting.sum()), homography


def _registered(one: Frame, other: Frame, homography: Array) -> Pair:
    """Optical flow follows the terrain. Common ground is where the originals then look alike."""
    height, width = one.before.shape[:2]
    warped = cv2.warpPerspective(other.before, homography, (width, height))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(_grey(one.before), _grey(warped), None)
    places = cv2.perspectiveTransform(
        flow + np.dstack(np.indices((height, width), np.float32)[::-1]), np.linalg.inv(homography)
    )
    before, after, inside = (
        cv2.remap(each, places, None, cv2.INTER_LINEAR)
        for each in (other.before, other.after, np.ones_like(other.before[..., 0]))
    )
    inside = cv2.erode(inside, np.ones((15, 15), np.uint8)) > 0
    unlike = _blurred(_log(_grey(one.before)) - _log(_grey(before)))
    unlike -= np.median(unlike[inside]) if inside.any() else 0  # Exposures differ.
    ground = inside & (cv2.blur(np.abs(unlike), (9, 9)) < 0.12)
    return Pair(f"{Path(one.name).stem}-{Path(other.name).stem}", [one.before, before], [one.after, after], ground)


def _print_row(name: str, figures: list[tuple[float, ...]]) -> None:
    if not figures:
        print(f"| {name} | 0 |", flush=True)
        return
    shares, one_sided, *others = np.transpose(figures)
    columns = (shares <= TARGET).mean(), *np.percentile(shares, (50, 90)), one_sided.sum() / shares.sum()
    cells = " | ".join(f"{each:.0%}" for each in (*columns, *np.nanmedian(others, axis=1)))
    print(f"| {name} | {len(shares)} | {cells} |", flush=True)


def _grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _log(image: Array) -> Array:
    return np.log(image + np.float32(10))


def _blurred(field: Array) -> Array:
    return cv2.GaussianBlur(field, (0, 0), BLUR)


if __name__ == "__main__":
    main()
