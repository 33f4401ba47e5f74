"""The default despecular method: a small network finds highlights, and the surface is restored inside them alone.

Methods that go by colour alone darken whatever is white or grey. Here nothing changes unless the network is sure of a
highlight. Around it the specular part is subtracted, and what the glare burnt out is filled from the same material.
"""

from dataclasses import replace

import cv2
import numpy as np

from unshade.apply.repair import Repair
from unshade.despecular.glare.fields import Answer
from unshade.despecular.glare.fill import fill_burnt
from unshade.despecular.glare.find import highlights
from unshade.despecular.glare.sheen import is_vivid_on_black, with_sheen
from unshade.models import locate
from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, scaled
from unshade.reason import Reason
from unshade.settings.glare import Glare
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy

_FAINTEST = 1.5
"""Levels of glare that are not worth a changed pixel."""
_GLARING = 10
"""Levels of sheen that count as a highlight."""


def study(photo: WorkingCopy, settings: Glare) -> Despeculation:
    answer = Answer.ask(locate(settings), photo.image)
    studio = is_vivid_on_black(photo.image)
    # Little in such a photo could be mistaken for glare.
    certainty = settings.certainty**5 if studio else settings.certainty
    if answer.peak() <= certainty:
        return Despeculation(photo, Reason.NO_GLARE)
    chance = answer.chance() if photo.valid is None else answer.chance() * photo.valid
    found = highlights(photo.image, chance, certainty)
    if not found.any():
        return Despeculation(photo, Reason.NO_GLARE)
    specular = with_sheen(photo.image, answer.specular()) if studio else scaled(answer.specular(), _share(found))
    amount = mean_channel(specular)
    specular = scaled(specular, (amount >= _FAINTEST).astype(np.float32))
    repaired = fill_burnt(photo.image, specular, found)
    marked = found | (amount > _GLARING) if studio else found
    return Despeculation(replace(photo, image=repaired), Reason.GLARE_REMOVED, (Repair(photo.image, repaired),), marked)


def _share(found: Array) -> Array:
    """How much of the network's estimate to take off.

    It falls short on a lone, small highlight. Where gloss covers most of a surface, it would take the shading too.
    """
    crowding = np.minimum(3 * cv2.blur(found.astype(np.float32), (61, 61)), 1)
    return np.asarray(_reach(found) * (1.25 - 0.45 * crowding))


def _reach(found: Array) -> Array:
    """1 on highlights, fading to 0 around them. A larger highlight has a wider skirt of faint glare."""
    mask = found.astype(np.float32)
    skirts = [cv2.blur(cv2.blur(mask, (side, side)), (side, side)) * gain - 0.1 for side, gain in ((5, 12), (21, 12))]
    return np.asarray(np.maximum(*skirts).clip(0, 1))
