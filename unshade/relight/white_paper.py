"""Takes any photo for a page, and makes its paper white and even."""

import numpy as np

from unshade.reason import Reason
from unshade.relight.learned import pages, verdict
from unshade.settings.documents import WhitePaper
from unshade.stages import Detection, Matte, Relighting
from unshade.working_copy import WorkingCopy

_DARKEST_PAPER = 40
"""In 8-bit levels. Where even the brightest part is darker in any channel, white would be mostly noise."""


def study(photo: WorkingCopy, detection: Detection, matte: Matte, settings: WhitePaper) -> Relighting:
    if pages.printing.is_light_on_dark(photo.image):
        return Relighting(Reason.UNSUITABLE, note="left alone: its print is lighter than its ground")
    if np.percentile(photo.image[::4, ::4], 95, axis=(0, 1)).min() < _DARKEST_PAPER:
        return Relighting(Reason.TOO_DARK, confidence=0)
    if not (page := pages.Sheet.of(photo, detection)):
        return Relighting(Reason.UNSUITABLE, confidence=0, note="left alone: too little of it is paper")
    if not (gain := page.whitened()):
        return Relighting(Reason.NO_SHADOW, confidence=1)
    return verdict.page_evened(gain, page.paper_share)
