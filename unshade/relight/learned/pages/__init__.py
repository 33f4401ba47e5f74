"""Evens out the light on a photographed page, by the paper between the print. Only paper shows the light."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unshade.apply.gain import Gain
from unshade.ops.arrays import Array
from unshade.ops.filters import halve, mean_channel, ramp, resize_like, scaled
from unshade.relight.learned.pages import blinds, boxes, outlines, paper, printing, shade
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

_WHITEST = 235
"""Paper is not lifted past this level on a guess."""
_DEEP = 0.7
"""A shadow that is deeper, in log units, has an edge: the paper outside it is in full light."""
_EVEN = 0.06
"""A page whose light varies less, in log units, is left alone."""
_FALLOFF_KEPT = 0.4, 0.8
"""How much stays of a gentle slope across the page. In diffuse light it is soft shade, and under a lamp it is none."""


def is_page(photo: WorkingCopy, detection: Detection) -> bool:
    """The network's word, or that of the print, since strong shadows hide a page from the network."""
    if not (prediction := detection.prediction):
        return False
    if prediction.is_page > 0.5:
        return True
    if not printing.fills(photo.image):
        return False
    # Without a shadow to show for it, this may as well be a graphic whose shading is meant.
    if prediction.has_shadow > 0.5 or detection.mask.mean() > 0.05:
        return True
    return bool(shade.stripes(shade.depth_of(halve(np.log(printing.ground(photo.image))))).any())


@dataclass(frozen=True)
class Sheet:
    image: Array
    light: Array
    """At the working size: the log colour that paper has or would have."""
    is_paper: Array
    """bool, at half the working size."""

    @classmethod
    def of(cls, photo: WorkingCopy, detection: Detection) -> Self | None:
        """None if too little of the photo is paper."""
        seen = np.log(printing.ground(photo.image))
        predicted = detection.prediction.log_gain if detection.prediction else np.zeros(photo.shape, np.float32)
        if stripes := blinds.find(image := photo.image, seen):
            photo = stripes.removed_from(photo)
            seen, predicted = np.log(printing.ground(photo.image)), np.zeros_like(predicted)
        seen, rims, pictures = boxes.find(seen)
        sharpness = outlines.sharpness(photo) * (halve(rims.view(np.uint8)) == 0)
        sureness, light = paper.find(
            halve(seen), np.maximum(halve(predicted), 0), sharpness, halve(pictures.view(np.uint8)) > 0
        )
        if (sureness > 0.5).mean() < 0.1:
            return None
        light = resize_like(light, seen)
        on_paper = resize_like(ramp(sureness, 0.3, 0.9), seen)
        light += scaled(seen - light, on_paper)
        if stripes:
            light += stripes.light + (stripes.streaks(photo.image) * on_paper)[..., None]
        return cls(image, light, sureness > 0.5)

    @property
    def paper_share(self) -> float:
        return float(self.is_paper.mean())

    def evened(self, shadow: Array) -> Gain | None:
        """The gain that gives all paper the colour that it has in full light, unless it has that already."""
        wanted = _full_light(halve(self.light), self.is_paper, halve(shadow) < 0.2)
        return self._lifted(resize_like(wanted, self.light), least=_EVEN)

    def whitened(self) -> Gain | None:
        """The gain that makes all paper white, unless it is."""
        return self._lifted(np.log(np.full(3, 255, np.float32)), least=0.02)

    def _lifted(self, wanted: Array, least: float) -> Gain | None:
        log_gain = np.maximum(wanted - self.light, 0)
        if np.percentile(mean_channel(halve(log_gain))[self.is_paper], 99.5) < least:
            return None
        return Gain(np.exp(log_gain), guide=self.image)


def _full_light(seen: Array, is_paper: Array, lit: Array) -> Array:
    """The log colour that paper should have: that of its brightest part, less some of a plane through the lit part."""
    brightness = mean_channel(seen)
    brightest = np.median(seen[is_paper & (brightness >= np.percentile(brightness[is_paper], 99.5))], axis=0)
    plane = paper.fit(
        paper.plane_terms(brightness), seen - brightest, is_paper & lit & (brightness > brightest.mean() - 0.35)
    )
    falloff = np.clip(plane, -0.35, 0.05)
    lacking = (brightest.mean() + mean_channel(falloff) - brightness)[is_paper]
    # Where most of a page is shaded, its brightest part is seldom in full light either.
    haze = np.median(lacking * (lacking < _DEEP))
    headroom = max(min(2 * haze, np.log(_WHITEST) - brightest.max(), 0.2), 0)
    # Only a lamp casts deep shadows.
    kept = np.interp(np.percentile(lacking, 99.5), (0.6 * _DEEP, _DEEP), _FALLOFF_KEPT)
    return np.asarray(brightest + headroom + kept * falloff, np.float32)
