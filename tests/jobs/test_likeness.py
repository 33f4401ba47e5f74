"""Telling an edited file from a different one, and another processor's result from another result."""

import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from unshade.output import OutputOptions
from unshade_storage.objects import open_store
from unshade_worker import edits, likeness

OPTIONS = OutputOptions()


def scene(seed):
    """Blotches of every size, like ground from above."""
    random = np.random.default_rng(seed)
    layers = (cv2.resize(random.normal(0, 14, (3 * n, 4 * n, 3)), (400, 300)) for n in (2, 8, 25, 60))
    return np.clip(120 + sum(layers), 0, 255).astype(np.uint8)


def exposed(pixels, seed):
    return np.clip(pixels + np.random.default_rng(seed).normal(0, 3, pixels.shape), 0, 255).astype(np.uint8)


def page(seed):
    paper, random = np.full((300, 400, 3), 235, np.uint8), np.random.default_rng(seed)
    for line in range(20, 290, 16):
        words = "".join(random.choice(list("abcdefghiklmnoprstu  "), 44))
        cv2.putText(paper, words, (10, line), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (30, 30, 30))
    return paper


def jpeg(pixels, taken=None, quality=92):
    exif, file = Image.Exif(), io.BytesIO()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:05:01 12:00:{taken:02}"
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "JPEG", quality=quality, exif=exif if taken else b"")
    return file.getvalue()


def painted(pixels):
    return cv2.rectangle(pixels.copy(), (40, 40), (110, 90), (0, 0, 0), -1)


SHOT = exposed(scene(1), 1)


@pytest.mark.parametrize(
    "edited",
    [
        pytest.param(jpeg((255 * (SHOT / 255) ** 0.6).astype(np.uint8), 1), id="brightened"),
        pytest.param(jpeg(SHOT, quality=60), id="saved again without tags"),
        pytest.param(jpeg(cv2.resize(SHOT, (200, 150), interpolation=cv2.INTER_AREA)), id="shrunk"),
        pytest.param(jpeg(SHOT[50:250, 120:330]), id="cropped"),
        pytest.param(jpeg(np.rot90(SHOT)), id="turned"),
        pytest.param(jpeg(SHOT[:, ::-1]), id="mirrored"),
        pytest.param(
            jpeg(cv2.warpAffine(SHOT, cv2.getRotationMatrix2D((200, 150), 3, 1.1), (400, 300))), id="levelled"
        ),
        pytest.param(jpeg(painted(SHOT)), id="retouched"),
        pytest.param(jpeg(SHOT, 30), id="clock put right"),
    ],
)
def test_an_edit_is_the_same_photo(edited):
    assert likeness.is_edit(jpeg(SHOT, 1), edited, edited, OPTIONS)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(jpeg(SHOT), jpeg(scene(2)), id="another scene"),
        pytest.param(jpeg(SHOT, 1), jpeg(scene(2), 1), id="two unset clocks"),
        pytest.param(jpeg(SHOT, 1), jpeg(exposed(scene(1), 2), 2), id="time lapse"),
        pytest.param(jpeg(SHOT[:, :320]), jpeg(SHOT[:, 60:380]), id="overlapping frames"),
        pytest.param(jpeg(page(1)), jpeg(page(2)), id="pages of one book"),
        pytest.param(jpeg(np.zeros_like(SHOT)), jpeg(np.full_like(SHOT, 200)), id="blank"),
    ],
)
def test_a_different_photo_is_no_edit(first, second):
    assert not likeness.is_edit(first, second, second, OPTIONS)


def test_a_result_may_differ_by_rounding_but_not_by_strength_quality_or_tags():
    def relit(gain, **saving):
        pixels = SHOT * 0.5
        pixels[100:200] *= gain
        return jpeg(pixels.round().astype(np.uint8), **saving)

    def is_same(found):
        return likeness.is_same_result(found, relit(1.8), relit(1), OPTIONS)

    assert is_same(relit(1.83))
    assert not any(map(is_same, (relit(1), relit(1.4), relit(1.8, quality=80), relit(1.8, taken=1))))


def test_a_file_that_is_no_photo_is_judged_by_the_bytes_that_it_kept(tmp_path):
    store, padding = open_store(str(tmp_path)), bytes(3 << 20)
    first, second = (np.random.default_rng(seed).bytes(1 << 20) for seed in (1, 2))
    store.write("earlier.mov", first + padding)
    for data, expected in ((b"a new tag" + first + padding, True), (second + padding, False), (b"", False)):
        store.write("clip.mov", data)
        assert edits.is_edit(store, "clip.mov", store, "earlier.mov", OPTIONS) == expected
