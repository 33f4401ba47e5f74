"""`unshade review` on real jobs, in a real browser."""

import os
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import photos
from tests.support.commands import Worker, finished, unshade
from tests.support.surveys import BARN
from unshade_storage.objects import open_store

ODD_NAME = "<img src=x onerror=alert(1)> {{7*7}} #?%41" + os.fsdecode(b"\xe9") + ".jpg"
expect.set_options(timeout=60_000)


@pytest.fixture
def visit(serve):
    """Opens the app in a page, which may raise no error and ask no other server."""
    faults = []

    def visit(page):
        link = serve()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((link, "blob:")) or faults.append(request.url))
        page.goto(link)
        return page

    yield visit
    assert faults == []


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB).astype(float)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def level_in_the_middle(page):
    """Of what the stage shows, once it has caught up."""
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    read = "c => [...c.getContext('2d').getImageData(c.width / 2 - 3, c.height / 2 - 3, 6, 6).data]"
    return np.reshape(page.locator("canvas").evaluate(read), (-1, 4))[:, :3].mean()


def test_a_local_job_is_corrected_by_keyboard_alone(page, visit):
    Path("raw").mkdir()
    original = BARN.read()[6:, :326]  # which puts a shadow in the middle
    cv2.imwrite("raw/barn.png", original[..., ::-1])
    Path("raw", ODD_NAME).write_bytes(photos.drawn(0)[0])
    Path("raw/notes.txt").write_text("private")
    unshade("run", "raw", "clean", "--workers", 1)
    first, middle = decoded(Path("clean/barn.png").read_bytes()), np.s_[174:180, 160:166]
    dark, relit = original[middle].mean(), first[middle].mean()
    assert relit > dark + 10

    visit(page)
    expect(page.locator(".tile img:visible")).to_have_count(2)
    assert ODD_NAME.replace("\udce9", "\\xe9") in page.locator(".tile .name").all_text_contents()
    press(page, "/", *"BARN", "Enter")
    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator(".open")).to_be_focused()
    press(page, "Enter")
    level_in_the_middle(page)
    press(page, "z", "f")
    expect(page.locator("#zoom")).to_have_text("100%")
    assert level_in_the_middle(page) == pytest.approx(dark, abs=3)
    press(page, "f")
    assert level_in_the_middle(page) == pytest.approx(relit, abs=5)

    press(page, "3", "ArrowUp", "Shift+ArrowDown")
    badge = page.locator("#viewer .decision")
    expect(badge).to_have_text("not accepted yet")
    assert level_in_the_middle(page) == pytest.approx(dark, abs=3)
    second = visit(page.context.new_page())
    expect(second.locator(".tile", has_text="barn").locator(".decision")).to_have_text("not accepted yet")
    press(page, "u")
    expect(second.locator(".tile", has_text="barn").locator(".decision")).to_have_text("")
    assert level_in_the_middle(page) == pytest.approx(relit, abs=5)
    press(page, "Shift+ArrowDown")
    expect(badge).to_have_text("not accepted yet")

    page.reload()
    expect(badge).to_have_text("not accepted yet")
    press(page, "a")
    expect(badge).to_have_text("accepted")
    fixed = decoded(Path("clean/barn.png").read_bytes())
    assert (fixed[middle] == original[middle]).all()
    assert (fixed[:, :100] == first[:, :100]).all()

    press(page, "Escape")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export masks").press("Enter")
    assert ZipFile(download.value.path()).namelist() == ["input/00001-barn.jpg", "mask/00001-barn.png"]


def test_a_clusters_job_on_s3_is_corrected_on_a_phone(browser, visit, cluster_env, bucket, tmp_path):
    store, pairs = open_store(bucket), [photos.drawn(seed, 256) for seed in range(3)]
    for number, (photo, mask) in enumerate(pairs):
        store.write(f"raw/{number}.jpg", photo)
        store.write(f"masks/{number}.png", mask)
    Path("cheap.toml").write_text(photos.CHEAP_RECIPE)
    unshade("submit", f"{bucket}/raw", f"{bucket}/clean", "--masks", f"{bucket}/masks", "--recipe", "cheap.toml")

    with browser.new_context(viewport={"width": 390, "height": 780}, has_touch=True, is_mobile=True) as phone:
        phone.set_default_timeout(60_000)
        page = visit(phone.new_page())
        expect(page.locator("#job-state")).to_have_text("running")
        worker = Worker("worker", tmp_path)
        worker.start()
        try:
            finished(1)
        finally:
            worker.kill()
        page.get_by_role("button", name="Refresh").tap()
        for number in (0, 1):
            page.get_by_label(f"Select {number}.jpg").tap()
        page.get_by_role("button", name="Restore").tap()
        expect(page.locator(".tile .decision", has_text="restored")).to_have_count(2)
        assert [store.read(f"clean/{number}.jpg")[0] for number in (0, 1)] == [pairs[0][0], pairs[1][0]]
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        page.locator(".open", has_text="2.jpg").tap()
        page.get_by_role("button", name="Leave alone").tap()
        relit, dark = level_in_the_middle(page), decoded(pairs[2][0])[90:102, 122:134].mean()
        assert relit > 1.5 * dark
        page.locator("canvas").tap()
        expect(page.locator("#undo")).to_be_enabled()
        assert level_in_the_middle(page) == pytest.approx(dark, abs=6)
        page.get_by_role("button", name="Undo").tap()
        expect(page.locator("#undo")).to_be_disabled()
        page.get_by_label("Strength").fill("0.5")
        page.locator("#viewer").get_by_role("button", name="Accept").tap()
        expect(page.locator(".tile .decision", has_text="accepted")).to_have_text("accepted")
    assert 1.1 * dark < decoded(store.read("clean/2.jpg")[0])[90:102, 122:134].mean() < 0.9 * relit
