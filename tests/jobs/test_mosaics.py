"""A mosaic's windows are tasks: they spread, outlive a process, and resume."""

import signal
from contextlib import closing
from itertools import count

import numpy as np
import pytest
import rasterio
from rasterio.enums import Resampling

from tests.support import maps
from tests.support.commands import finished, look, until
from unshade import Recipe, process_file
from unshade.mosaic import assembly, patches
from unshade_orchestrator.jobs import control, preflight
from unshade_orchestrator.jobs.lifecycle import Lifecycle
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.report.cards import CardMaker
from unshade_orchestrator.scheduling.dispatch import Window, dispatch
from unshade_orchestrator.summary import one_line
from unshade_storage.ledger import Ledger, jobs, results, schema, tallies
from unshade_storage.objects import open_store
from unshade_worker import settings
from unshade_worker.batch import Processor
from unshade_worker.child import new_worker_id
from unshade_worker.spec import Spec


def run(album, before_batch=lambda ledger, number: None, **options):
    """`unshade run` in this process, which `before_batch` can interrupt by returning true. Gives the rows by path."""
    words = {"recipe": str(album.recipe), "masks": str(album.masks)} | options
    request, runner = Request(sources=(str(album.source),), dest=str(album.dest), **words), new_worker_id()
    with closing(Ledger(settings.database_url())) as ledger:
        job = control.start(ledger, preflight.prepare(request, ledger), runner)
        lifecycle, processor = Lifecycle(ledger, runner), Processor(ledger, runner)
        for number in count():
            if before_batch(ledger, number):
                break
            with ledger.write() as db:
                tallies.fold(db, runner)
            listed_or_ended = lifecycle.step()
            with ledger.write() as db:
                messages = dispatch(db, Window([([settings.FUSED], 1)]), runner)
            if not (messages or listed_or_ended):
                break
            for message in messages:
                processor.process(message.batch)
        control.leave(ledger, job.id, runner, None)
        with ledger.read() as db:
            return {row["path"]: row for row in results.rows(db, job.id)}


@pytest.fixture
def studied(monkeypatch):
    """The numbers of the windows that have been studied."""
    numbers, study = [], patches.study_window

    def counted(mosaic, number, *others):
        numbers.append(number)
        return study(mosaic, number, *others)

    for module in (patches, assembly):
        monkeypatch.setattr(module, "study_window", counted)
    return numbers


def add_mosaic(album, width=2500, seed=0, **options):
    """One row of windows, one for each 480 columns."""
    bands, shadow = maps.ground(96, width, seed)
    maps.write_mask(album.masks / "ortho.tif.png", shadow)
    return maps.write(album.source / "ortho.tif", bands, compress="deflate", tiled=True, **options)


def in_one_piece(album):
    dest, mask = album.root / "expected.tif", album.masks / "ortho.tif.png"
    process_file(album.root / "source/ortho.tif", dest, Recipe.load(album.recipe), mask=mask)
    assert abs(maps.shade_left(maps.read(dest))) < 0.1
    return dest.read_bytes()


def test_sidecars_and_georeferenced_masks_come_along_and_stay_up_to_date(album):
    source = add_mosaic(album, profile="baseline", tfw=True)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(source, "r+") as dataset:
        dataset.build_overviews([2], Resampling.average)
    saved = album.root / "saved"
    rows = run(album, save_masks=str(saved))
    assert (rows["ortho.tif"]["state"], rows["ortho.tfw"]["error"]) == ("done", "sidecar that goes with its picture")
    assert album.files().keys() == {"ortho.tif", "ortho.tfw", "ortho.tif.aux.xml", "ortho.tif.ovr"}
    with rasterio.open(saved / "ortho.tif.png") as mask:
        assert (mask.crs, mask.transform) == (maps.PLACE["crs"], maps.PLACE["transform"])
        assert np.array_equal(mask.read(1) > 0, maps.ground(96, 2500)[1])
    world = album.source / "ortho.tfw"
    world.write_text(world.read_text().replace("500000", "600000"))
    assert run(album)["ortho.tif"]["state"] == "current"
    assert album.files()["ortho.tfw"] == world.read_bytes()
    assert run(album, copy_others=True, redo=True)["ortho.tif"]["state"] == "done"
    assert abs(maps.shade_left(maps.read(album.dest / "ortho.tif", overview_level=0))) < 0.1


@pytest.mark.parametrize(("again", "due"), [({}, [2, 3, 4]), ({"strength": 0.5}, [0, 1, 2, 3, 4])])
def test_an_interrupted_run_goes_on_with_the_windows_that_still_fit(album, studied, again, due):
    add_mosaic(album)
    run(album, lambda _, number: number == 3)
    assert "mosaic windows 2 of 5" in one_line(look())
    assert not (album.dest / "ortho.tif").exists()
    assert run(album, **again)["ortho.tif"]["state"] == "done"
    assert studied == [0, 1, *due]
    assert album.files().keys() == {"ortho.tif"}
    assert (album.files()["ortho.tif"] == in_one_piece(album)) == (not again)


def test_a_cancelled_job_leaves_no_windows(album, studied):
    add_mosaic(album)
    run(album, lambda ledger, number: number == 3 and not control.cancel(ledger, None))
    assert (studied, album.files()) == ([0, 1], {})


def test_a_mosaic_that_changes_meanwhile_is_not_mixed_with_its_old_windows(album):
    add_mosaic(album)
    run(album, lambda _, number: number == 3 and not add_mosaic(album, seed=1))
    assert album.files() == {"ortho.tif": in_one_piece(album)}


def test_a_window_that_keeps_breaking_its_process_fails_its_mosaic(album, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(patches, "study_window", exhaust)
    add_mosaic(album)
    album.add("a.jpg")
    assert run(album)["ortho.tif"]["error"].endswith("(MemoryError: ), 3 times")
    assert album.files().keys() == {"a.jpg"}


def test_a_damaged_tile_fails_its_mosaic_and_leaves_nothing(album):
    source = add_mosaic(album)
    data = source.read_bytes()
    source.write_bytes(data[:-9000] + bytes(range(250)) * 4 + data[-8000:])
    assert run(album)["ortho.tif"]["error"] == "the TIFF file is damaged or cut off"
    assert album.files() == {}


def test_an_edited_mosaic_replaces_its_output_and_another_does_not(album):
    source = add_mosaic(album, 600)
    run(album)
    with rasterio.open(source, "r+") as dataset:
        dataset.update_tags(CLIENT="7")
    assert run(album)["ortho.tif"]["replaced"]
    add_mosaic(album, 600, seed=1)
    assert run(album)["ortho.tif"]["state"] == "conflict"


def test_one_mosaic_takes_its_sidecars_to_a_new_name_beside_it(album):
    source = add_mosaic(album, 600, tfw=True)
    folder, album.source, album.dest = album.source, source, source.with_name("clean.tif")
    run(album)
    assert album.files(folder).keys() == {"ortho.tif", "ortho.tfw", "clean.tif", "clean.tfw"}


WORLD = b"0.25\n0\n0\n-0.25\n500000.125\n4999999.875\n"


@pytest.mark.parametrize(("options", "picture"), [({}, "map.jpg"), ({"format": "png"}, "map.png")])
@pytest.mark.parametrize("ending", ["jgw", "JGW", "wld"])
def test_a_world_file_follows_a_jpeg(album, ending, options, picture):
    album.add("map.jpg")
    album.put(album.source / f"map.{ending}", WORLD)
    album.put(album.source / "other.jgw", WORLD)
    assert run(album, **options)[f"map.{ending}"]["error"] == "sidecar that goes with its picture"
    assert len(album.files()) == 2
    with rasterio.open(album.dest / picture) as dataset:
        assert dataset.transform == maps.PLACE["transform"]


def test_pictures_may_share_a_sidecar_and_stale_overviews_stay_behind(album):
    album.add("map.jpg", "map.jpeg")
    add_mosaic(album, 600).rename(album.source / "map.tif")
    next(album.masks.glob("ortho*")).rename(album.masks / "map.tif.png")
    for name in ("map.wld", "map.jpg.ovr"):
        album.put(album.source / name, WORLD)
    for options in ({}, {"redo": True, "copy_others": True}):
        rows = run(album, **options)
        assert [rows[name]["state"] for name in ("map.jpg", "map.jpeg", "map.tif")] == ["done"] * 3
        assert album.files().keys() == {"map.jpg", "map.jpeg", "map.tif", "map.wld"}


def test_world_files_come_along_from_a_bucket(album, bucket):
    album.add("map.jpg")
    for name, data in (album.files(album.source) | {"map.jgw": WORLD, "map.xmp": b"<x/>"}).items():
        open_store(bucket).write(name, data)
    album.source = bucket
    run(album)
    assert album.files().keys() == {"map.jpg", "map.jgw"}


def test_the_overviews_of_heights_are_copied_with_them(album):
    for name in ("heights.tif", "heights.tif.ovr"):
        maps.write(album.source / name, np.ones((3, 8, 8), np.float32))
    maps.write_mask(album.masks / "heights.png", np.ones((8, 8), bool))
    run(album, copy_others=True)
    assert album.files() == album.files(album.source)


def test_a_report_does_not_read_a_mosaic_over_the_limit_for_photos(album):
    add_mosaic(album, 1000)
    assert run(album, max_megapixels=0.07)["ortho.tif"]["state"] == "done"
    with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
        [card] = CardMaker(1).cards(Spec.of(jobs.find(db, None).spec), db.execute(schema.photos.select()).all())
    assert card.remarks == ["This mosaic is too large to be shown: open it in a GIS."]


def test_workers_share_a_mosaic_in_a_bucket_and_outlive_one_that_is_killed(
    album, cluster_env, bucket, background, monkeypatch
):
    monkeypatch.setenv("UNSHADE_LEASE_SECONDS", "4")
    store = open_store(bucket)
    store.write("raw/ortho.tif", add_mosaic(album, 7000).read_bytes())
    album.source = f"{bucket}/raw"
    doomed, other = background("worker"), background("worker")
    job = album.submit("--staged", dest=f"{bucket}/clean")
    until(lambda: doomed.events("window"), pause=0.02)
    doomed.signal_group(signal.SIGKILL)
    assert finished(job).counts["done"] == 1
    assert other.events("window")
    assert store.read("clean/ortho.tif")[0] == in_one_piece(album)
    assert [entry.key for entry in next(store.pages()).entries] == ["clean/ortho.tif", "raw/ortho.tif"]
