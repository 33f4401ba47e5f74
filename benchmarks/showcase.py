"""Draws the README's pictures from the demo's photos: `python -m benchmarks.showcase`. It needs Chromium."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright

from deploy.programs import require
from tests.support import surveys
from tests.support.commands import UNSHADE, unshade

DOCS = Path(__file__).parents[1] / "docs"
SHOWN, REVIEWED = (surveys.TREE_ON_ROAD, surveys.TREES_ON_LAWN, surveys.DARK_ROOF), surveys.TREE_ON_ROAD
QUALITY = 88


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        photos, clean = Path(folder, "photos"), Path(folder, "clean")
        os.environ["UNSHADE_DATABASE_URL"] = f"sqlite:///{folder}/ledger.sqlite"
        photos.mkdir()
        for crop in surveys.SHADED + surveys.UNSHADED:
            shutil.copy(crop.path, photos)
        unshade("run", photos, clean)
        draw_before_and_after(photos, clean)
        with subprocess.Popen([UNSHADE, "review"], stdout=subprocess.PIPE, text=True) as server:
            try:
                photograph_the_app(re.findall(r"http://\S+", server.stdout.readline())[0])
            finally:
                server.terminate()


def draw_before_and_after(*folders: Path) -> None:
    margins = (3, 3), (3, 3), (0, 0)
    rows = [[cv2.imread(str(folder / crop.path.name)) for crop in SHOWN] for folder in folders]
    sheet = np.vstack([np.hstack([np.pad(each, margins, constant_values=255) for each in row]) for row in rows])
    cv2.imwrite(str(DOCS / "before-after.jpg"), sheet, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


def photograph_the_app(link: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 640})
        page.goto(link)
        page.locator(".tile", has_text=REVIEWED.name).locator(".open").click()
        expect(page.locator("#stage")).to_have_attribute("aria-busy", "false", timeout=60_000)
        page.wait_for_load_state("networkidle")
        page.screenshot(path=DOCS / "review.jpg", quality=QUALITY)


if __name__ == "__main__":
    main()
