"""The mapping guide's COLMAP workflow on one flight, beside reconstructing from the cleaned frames and with masks.

    python -m benchmarks.colmap SURVEY

It needs pycolmap: `pip install ".[colmap]"`.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from tests.support.commands import UNSHADE

# Less than COLMAP would use, so that three reconstructions take minutes on one core.
LONGEST_SIDE, FEATURES = 1200, 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("survey", type=Path)
    survey = parser.parse_args().survey
    pycolmap.logging.minloglevel = pycolmap.logging.ERROR
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        photos, clean, masks = work / "photos", work / "clean", work / "masks"
        shutil.copytree(survey, photos)
        command = [UNSHADE, "run", photos, clean, "--copy-others", "--save-masks", masks, "--mask-style", "colmap"]
        ledger = {"UNSHADE_DATABASE_URL": f"sqlite:///{work}/ledger.sqlite"}
        subprocess.run(command, env=os.environ | ledger, check=True, capture_output=True)

        print("| Aligned on | Verified matches | Frames placed | Points | Frames a point | Reprojection error |")
        print("|---" * 6 + "|")
        model = reconstruct("originals", photos, None, work / "first")
        reconstruct("originals, with masks", photos, masks, work / "masked")
        reconstruct("cleaned frames", clean, None, work / "cleaned")

        model.write(sparse := work / "first")
        shrunk = pycolmap.UndistortCameraOptions(max_image_size=LONGEST_SIDE)
        print("\n| Textured with | Frames undistorted | Spread of a point's colour: median | Ninth decile |")
        print("|---" * 4 + "|")
        for label, frames in (("originals", photos), ("cleaned frames", clean)):
            textured = work / f"textured {label}"
            pycolmap.undistort_images(textured, sparse, frames, undistort_options=shrunk, num_threads=1)
            median, high = np.percentile(colour_spreads(textured), (50, 90))
            print(f"| {label} | {len(list((textured / 'images').iterdir()))} | {median:.1f} | {high:.1f} |", flush=True)


def reconstruct(label: str, frames: Path, masks: Path | None, folder: Path) -> pycolmap.Reconstruction:
    """Prints a row about the largest model, and returns it."""
    folder.mkdir()
    database = folder / "database.db"
    pycolmap.set_random_seed(0)
    extraction = {"max_image_size": LONGEST_SIDE, "num_threads": 1, "sift": {"max_num_features": FEATURES}}
    reader = {"mask_path": masks} if masks else {}
    pycolmap.extract_features(database, frames, reader_options=reader, extraction_options=extraction)
    pycolmap.match_exhaustive(database, matching_options={"num_threads": 1})
    models = pycolmap.incremental_mapping(database, frames, folder, options={"num_threads": 1, "random_seed": 0})
    model = max(models.values(), key=lambda each: each.num_reg_images(), default=pycolmap.Reconstruction())
    with pycolmap.Database.open(database) as opened:
        found = f"{opened.num_inlier_matches():,} | {model.num_reg_images()} of {opened.num_images()}"
    quality = f"{model.compute_mean_track_length():.2f} | {model.compute_mean_reprojection_error():.2f} px"
    print(f"| {label} | {found} | {model.num_points3D():,} | {quality} |", flush=True)
    return model


def colour_spreads(textured: Path) -> list[float]:
    """For each point, the standard deviation of its colour over the frames that see it. A texture shows it as seams."""
    colours = defaultdict(list)
    for image in pycolmap.Reconstruction(textured / "sparse").images.values():
        pixels = cv2.GaussianBlur(cv2.imread(str(textured / "images" / image.name)), (0, 0), 2)
        for point in image.get_observation_points2D():
            column, row = point.xy.astype(int)
            if 0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]:
                colours[point.point3D_id].append(pixels[row, column].tolist())
    return [float(np.std(each, axis=0, ddof=1).mean()) for each in colours.values() if len(each) > 1]


if __name__ == "__main__":
    main()
