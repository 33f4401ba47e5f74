"""Synthetic shadows as the pipeline leaves them before mending, in crops, each with the gain that it should have."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import light
from training.shadows.samples import Sample, Sampler
from training.shadows.shapes import blur, waves
from training.shadows.sources import Sources
from unshade import Recipe, methods
from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, ramp
from unshade.relight.local_ratio import seam, surfaces
from unshade.settings.shadows import LocalRatio
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

SIDE, CROP, CROPS = 352, 96, 8
INPUTS, LACKING, HUE, BAND, WEIGHT = slice(0, 8), slice(8, 11), slice(11, 14), slice(14, 15), slice(15, 16)
"""A crop's planes: the network's input, the log gain that the draft lacks, and what the loss needs."""
# The detector sees a photo's working copy at this scale.
_RECIPE = Recipe().replace(detect={"pixels": SIDE**2 // 2})


class Drafts:
    def __init__(self, sources: Sources, rng: Generator) -> None:
        self.rng, self._sampler = rng, Sampler(sources, rng)

    def crops(self) -> list[Array]:
        """Up to `CROPS` of one photo's edges, as 16×CROP×CROP float16."""
        sample, lit = self._photo()
        draft = surfaces.vote(sample.image, *self._matted(sample), LocalRatio())
        if draft is None:
            return []
        gain, level = draft.gain(), 255 * blur(lit, 3)
        wanted = np.log((level + draft.black_offset + 1) / (level * np.exp(-sample.gain) + draft.black_offset + 1))
        # An error shows as far as the surface is bright, and counts beside the edge that there was.
        weight = (0.3 + mean_channel(level) / 255) / (0.3 + draft.enlarged(draft.ratio.mean(axis=0)))
        lacking = wanted.transpose(2, 0, 1) - gain
        inputs = (seam.network_input(gain, draft) - np.float32(128)) / 127.5
        planes = np.stack([*inputs, *lacking, *seam.hues(draft), seam.band(draft), weight])
        edge = np.argwhere((draft.cover > 0.5) & (cv2.erode(draft.cover, None) <= 0.5))
        if not len(edge):
            return []
        centres = self.rng.choice(edge, min(CROPS, 2 + len(edge) // 150)) + self.rng.integers(-20, 21, 2)
        corners = (centres - CROP // 2).clip(0, SIDE - CROP)
        return [planes[:, top : top + CROP, left : left + CROP].astype(np.float16) for top, left in corners]

    def _photo(self) -> tuple[Sample, Array]:
        """A sample whose gain also undoes the camera's halo along the shadow's edge, and its lit version."""
        rng, sampler = self.rng, self._sampler
        kind = (sampler.surface, sampler.aerial, sampler.scene)[rng.choice(3, p=[0.72, 0.08, 0.2])]
        # A large photo's working copy has finer texture and harder edges than any small photo.
        sample = kind(SIDE * 7 // 4 if rng.random() < 0.4 else SIDE)
        shaded, lit, mask = (
            cv2.resize(each.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            for each in (sample.image, sample.image * np.exp(sample.gain), sample.mask)
        )
        if rng.random() < 0.08:
            shaded, lit = (cv2.merge([mean_channel(each)] * 3) for each in (shaded, lit))
        amount, sigma = rng.uniform(-0.5, 0.9) * (rng.random() < 0.6), rng.uniform(0.7, 1.5)
        shaded, lit = (np.maximum(light.sharpen(each, amount, sigma), 0) for each in (shaded, lit))
        return Sample(light.record(rng, shaded), mask, np.log((lit + 0.004) / (shaded + 0.004))), lit

    def _matted(self, sample: Sample) -> tuple[Array, Array | None]:
        """The detector knows synthetic shadows too well, so what it finds is bent a little."""
        rng, photo = self.rng, WorkingCopy(sample.image)
        bend = rng.uniform(0, 1.5) * np.dstack([waves(rng, SIDE, rng.uniform(3, 20)) for _ in range(2)])
        places = (np.dstack(np.meshgrid(range(SIDE), range(SIDE))) + bend).astype(np.float32)

        def bent(field: Array) -> Array:
            return cv2.remap(field, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        if rng.random() < 0.2:
            detection = Detection.of(photo, bent(sample.mask))
        else:
            found = methods.detect(photo, _RECIPE.detect)
            prediction = replace(found.prediction, log_gain=bent(found.prediction.log_gain), is_page=0, is_portrait=0)
            detection = replace(Detection.of(photo, bent(found.probability)), prediction=prediction)
        matte = methods.matte(photo, detection, _RECIPE.matte).blocked
        if rng.random() < 0.3:  # Nor does a real penumbra give so good a matte.
            cut = rng.uniform(0.02, 0.3, 2)
            matte = ramp(blur(bent(matte), rng.uniform(0.3, 1.5)), cut[0], 1 - cut[1])
        return matte, detection.prediction.log_gain if detection.prediction else None
