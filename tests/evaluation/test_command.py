import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.photo.samples import camera_exif, opened, saved, shaded, shadow_mask
from unshade_orchestrator.cli import main

TARGET = np.where(shadow_mask()[..., None], shaded() * 2, shaded())


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Two photos: `a` was cleaned and its shadow found, and `b` neither. Each folder names them in its own way."""
    monkeypatch.chdir(tmp_path)
    pictures = {
        "inputs/{}.bmp": (shaded(), shaded()),
        "targets/{}.TIF": (TARGET, TARGET),
        "outputs/{}.png": (TARGET, shaded()),
        "true/{}.png": (shadow_mask(), shadow_mask()),
        "found/{}.bmp.png": (shadow_mask(), shadow_mask() & False),
    }
    for pattern, both in pictures.items():
        for name, picture in zip(("a", "day 2/b"), both, strict=True):
            path = Path(pattern.format(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(saved(picture, "PNG"))
    Path("outputs/._a.png").write_bytes(b"a Mac's attributes")


def evaluate(words):
    return CliRunner().invoke(main, ["evaluate", *words.split()])


def figures(words):
    return json.loads(evaluate(f"{words} --json").stdout)


def test_photos_pair_up_by_path_and_each_gets_its_figures():
    result = figures("outputs --targets targets --inputs inputs --per-photo")
    assert (result["photos"], result["left"]) == (2, 0.5)
    assert [(each["photo"], each["left"]) for each in result["per_photo"]] == [("a.png", 0), ("day 2/b.png", 1)]


def test_true_masks_divide_the_error_of_photos():
    result = figures("outputs --targets targets --masks true")
    assert (result["lit"], result["shadow"]) == (0, pytest.approx(result["lab"] / shadow_mask().mean()))


def test_masks_get_rates_and_a_confusion_matrix():
    assert figures("found --masks true")["ber"] == 25
    lines = [" ".join(line.split()) for line in evaluate("found --masks true").stdout.splitlines()]
    assert lines[1].startswith("2 photos 25.000")
    assert lines[-2:] == ["in the true mask 2,304 2,304", "outside it 0 19,968"]


def test_masks_derived_from_pairs_lie_as_the_input_is_stored():
    for path in (*Path("inputs").rglob("*.bmp"), *Path("targets").rglob("*.TIF")):
        path.write_bytes(saved(opened(path.read_bytes()), "PNG", exif=camera_exif(6)))
    result = figures("found --inputs inputs --targets targets --pairs caster-removed --save-masks derived")
    assert result["ber"] == pytest.approx(25, abs=1)
    assert figures("derived --masks true")["dice"] > 0.97


def test_a_photo_without_an_output_is_counted_and_named():
    Path("outputs/a.png").unlink()
    result = evaluate("outputs --targets targets --json")
    assert (json.loads(result.stdout)["unscored"], "a.TIF" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        ("outputs/c.png", b"", "targets has no file for c.png"),
        ("targets/a.jpg", b"", "targets has a.TIF and a.jpg for a.png"),
        ("outputs/a.png", b"", "a.png: the file is empty"),
        ("outputs/a.png", saved(TARGET[:50], "PNG"), "a.png is 128×50"),
    ],
    ids=["no target", "two targets", "empty", "size"],
)
def test_a_file_that_cannot_be_scored_is_named(path, data, cause):
    Path(path).write_bytes(data)
    result = evaluate("outputs --targets targets")
    assert (result.exit_code, cause in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--masks true --inputs inputs",
        "--targets targets --pairs light-blocked",
        "--targets targets --inputs inputs --pairs light-blocked --save-masks true",
    ],
)
def test_a_wrong_call_says_what_is_wanted(words):
    result = evaluate(f"found {words}")
    assert (result.exit_code, "Error: " in result.stderr) == (2, True)
