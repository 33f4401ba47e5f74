"""Which module each method's settings belong to.

A method is a module that meets its stage's protocol. It is imported on first use, since the papers' need libraries that
take long to load.
"""

from typing import TypeVar, assert_never

from unshade.optional import check_installed
from unshade.recipe import DespecularSettings, DetectSettings, MatteSettings, RelightSettings
from unshade.settings.base import Method
from unshade.settings.bhattacharyya import Boundaries, RegionFill, Retinex, Wavefront
from unshade.settings.documents import WhitePaper
from unshade.settings.glare import Glare
from unshade.settings.guo import ClosedForm, PairedRegions, VotedRatio
from unshade.settings.shadows import Guided, Hard, Learned, Network
from unshade.stages import (
    DespecularMethod,
    Despeculation,
    Detection,
    DetectMethod,
    Matte,
    MatteMethod,
    Relighting,
    RelightMethod,
)
from unshade.working_copy import WorkingCopy

_Settings = TypeVar("_Settings", bound=Method)


def despecular(photo: WorkingCopy, settings: DespecularSettings) -> Despeculation:
    def by(method: DespecularMethod[_Settings], its_settings: _Settings) -> Despeculation:
        return method.study(photo, its_settings)

    match settings:
        case Glare():
            from unshade.despecular import glare

            return by(glare, settings)
        case Wavefront():
            from unshade.despecular import wavefront

            return by(wavefront, settings)
        case Retinex():
            from unshade.despecular import retinex

            return by(retinex, settings)
    assert_never(settings)


def detect(photo: WorkingCopy, settings: DetectSettings) -> Detection:
    def by(method: DetectMethod[_Settings], its_settings: _Settings) -> Detection:
        return method.study(photo, its_settings)

    match settings:
        case Network():
            from unshade.detect import network

            return by(network, settings)
        case PairedRegions():
            check_installed(settings)
            from unshade.detect import paired_regions

            return by(paired_regions, settings)
        case Boundaries():
            from unshade.detect import boundaries

            return by(boundaries, settings)
    assert_never(settings)


def matte(photo: WorkingCopy, detection: Detection, settings: MatteSettings) -> Matte:
    def by(method: MatteMethod[_Settings], its_settings: _Settings) -> Matte:
        return method.study(photo, detection, its_settings)

    match settings:
        case Guided():
            from unshade.matte import guided

            return by(guided, settings)
        case ClosedForm():
            from unshade.matte import closed_form

            return by(closed_form, settings)
        case Hard():
            from unshade.matte import hard

            return by(hard, settings)
    assert_never(settings)


def relight(photo: WorkingCopy, detection: Detection, matte: Matte, settings: RelightSettings) -> Relighting:
    def by(method: RelightMethod[_Settings], its_settings: _Settings) -> Relighting:
        return method.study(photo, detection, matte, its_settings)

    match settings:
        case Learned():
            from unshade.relight import learned

            return by(learned, settings)
        case WhitePaper():
            from unshade.relight import white_paper

            return by(white_paper, settings)
        case VotedRatio():
            from unshade.relight import voted_ratio

            return by(voted_ratio, settings)
        case RegionFill():
            from unshade.relight import region_fill

            return by(region_fill, settings)
    assert_never(settings)
