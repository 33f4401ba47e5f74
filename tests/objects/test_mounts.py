"""A folder whose disk is unmounted is an outage: no file is gone, and nothing is written in its place."""

import io
import socket

import pytest

from tests.support.disks import mount, unmount, with_own_mounts
from unshade_storage.objects import ANY, MissingError, UnmountedError, open_store


def surveyed(folder):
    """The store as a job's workers open it."""
    store = open_store(str(folder))
    store.check_writable()
    return open_store(store.url, store.survey())


def assert_is_out(store, key="a.jpg"):
    uses = store.check, store.check_writable, lambda: list(store.pages())
    for use in (*uses, lambda: store.read(key), lambda: store.stat(key), lambda: store.write(key, b"x")):
        with pytest.raises(UnmountedError, match="mounted"):
            use()


@pytest.mark.parametrize("below", ["", "clean"], ids=["the mount point", "below it"])
@pytest.mark.parametrize("elsewhere", [False, True], ids=["this machine", "another"])
@with_own_mounts
def test_an_unmounted_folder_is_out_until_it_is_mounted_again(tmp_path, monkeypatch, below, elsewhere):
    disk, point = tmp_path / "disk", tmp_path / "mnt"
    disk.mkdir()
    mount(point, disk)
    store = surveyed(point / below)
    store.write("a.jpg", b"x")
    if elsewhere:
        monkeypatch.setattr(socket, "gethostname", lambda: "another")
    unmount(point)
    assert_is_out(store)
    assert not any(point.iterdir())
    mount(point, disk)
    assert store.read("a.jpg")[0] == b"x"


@with_own_mounts
def test_stray_files_under_the_mount_point_do_not_pass_for_the_disk(tmp_path):
    (tmp_path / "mnt").mkdir()
    (tmp_path / "mnt/stray.jpg").touch()
    mount(tmp_path / "mnt")
    store = surveyed(tmp_path / "mnt")
    unmount(tmp_path / "mnt")
    assert_is_out(store)


@with_own_mounts
def test_a_disk_inside_the_folder_is_watched_too(tmp_path):
    mount(tmp_path / "card")
    (tmp_path / "card/a.jpg").touch()
    store = surveyed(tmp_path)
    unmount(tmp_path / "card")
    assert_is_out(store, "card/a.jpg")
    assert store.stat("beside.jpg") is None


@with_own_mounts
def test_a_listing_or_a_write_that_is_under_way_stops(tmp_path):
    class Unplugging(io.BytesIO):
        def read(self, size):
            if not self.tell():
                unmount(tmp_path)
            return super().read(size)

    mount(tmp_path)
    store = surveyed(tmp_path)
    for name in "abc":
        store.write(name, b"x")
    pages = store.pages(size=1)
    next(pages)
    for use in (lambda: store.put("d", Unplugging(b"x"), 1, None, ANY, None), lambda: next(pages)):
        with pytest.raises(UnmountedError):
            use()
    assert not any(tmp_path.iterdir())


@with_own_mounts
def test_a_new_job_is_refused_a_bare_mount_point_until_that_is_plainly_meant(tmp_path):
    mount(tmp_path)
    store = surveyed(tmp_path / "clean")
    survey = store.survey()
    store.check_mounted(survey)
    unmount(tmp_path)
    with pytest.raises(UnmountedError, match=f"a disk at {tmp_path}"):
        store.check_mounted(survey)
    (tmp_path / "clean").mkdir()
    store.check_mounted(survey)


@pytest.mark.parametrize("files", [0, 1])
def test_an_empty_folder_in_its_place_is_an_outage_but_one_with_files_is_taken(tmp_path, files):
    folder = tmp_path / "photos"
    folder.mkdir()
    for _ in range(files):
        (folder / "a.jpg").touch()
    store = surveyed(folder)
    folder.rename(tmp_path / "away")
    folder.mkdir()
    assert_is_out(store)
    (folder / "restored.jpg").touch()
    store.check()


def test_a_folder_that_was_only_emptied_has_lost_its_files(tmp_path):
    (tmp_path / "a.jpg").touch()
    store = surveyed(tmp_path)
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(MissingError):
        store.read("a.jpg")
