"""A file in a folder is no more open than its origin, and has its date."""

import io
import os
import stat
import struct
from pathlib import Path

import pytest

from unshade_storage.objects import ANY, ChangedError, Origin, coarse, open_store, permissions

DATE = 1_234_567_890_123_456_789
ALICE, PHOTOS, BOB = 4001, 4002, 4003
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to others")


@pytest.fixture(autouse=True)
def usual_umask(monkeypatch):
    monkeypatch.setattr(permissions, "_UMASK", 0o022)
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "home/source/trip/a.jpg"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"original")
    os.utime(path, ns=(DATE, DATE))
    return path


@pytest.fixture
def origin(photo):
    return Origin(open_store(str(photo.parents[1])), "trip/a.jpg")


@pytest.fixture
def dest(tmp_path):
    (tmp_path / "dest").mkdir()
    return open_store(str(tmp_path / "dest"))


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def written(dest, origin):
    dest.write("trip/a.jpg", b"clean", origin=origin)
    return Path(dest.locate("trip/a.jpg"))


def set_acl(path, kind, *entries):
    os.setxattr(path, f"system.posix_acl_{kind}", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *e) for e in entries))


@pytest.mark.parametrize(
    ("file", "folder", "home", "expected"),
    [
        (0o644, 0o755, 0o755, (0o644, 0o755)),
        (0o600, 0o700, 0o755, (0o600, 0o700)),
        (0o600, 0o755, 0o755, (0o600, 0o755)),
        (0o644, 0o700, 0o755, (0o600, 0o700)),
        (0o644, 0o755, 0o750, (0o640, 0o750)),
        (0o644, 0o711, 0o755, (0o644, 0o711)),
        (0o444, 0o555, 0o755, (0o444, 0o755)),
        (0o777, 0o777, 0o755, (0o644, 0o755)),
    ],
)
def test_a_file_and_its_folder_allow_what_the_way_to_the_origin_does(photo, origin, dest, file, folder, home, expected):
    photo.chmod(file)
    photo.parent.chmod(folder)
    photo.parents[2].chmod(home)
    output = written(dest, origin)
    assert (mode(output), mode(output.parent)) == expected
    dest.copy(origin.store, origin.key, "copy.jpg")
    assert mode(dest.locate("copy.jpg")) == expected[0]


def test_a_new_root_is_no_more_open_than_the_source_and_an_old_one_is_left(photo, origin, dest, tmp_path):
    photo.parents[1].chmod(0o700)
    new = open_store(str(tmp_path / "new/clean"))
    for store in (new, dest):
        store.check_writable(origin.store)
    assert (mode(new.url), mode(dest.url)) == (0o700, 0o755)


def test_the_bytes_are_never_staged_more_openly(photo, origin, dest):
    class Watching(io.BytesIO):
        def read(self, size):
            seen.update(mode(path) for path in Path(dest.url).rglob("*"))
            return super().read(size)

    seen = set()
    photo.parent.chmod(0o700)
    dest.put("trip/a.jpg", Watching(b"clean"), 5, None, ANY, origin)
    assert seen == {0o700, 0o600}


def test_a_replaced_file_keeps_narrower_permissions_but_not_wider_ones(photo, origin, dest):
    written(dest, origin).chmod(0o640)
    assert mode(written(dest, origin)) == 0o640
    photo.chmod(0o600)
    assert mode(written(dest, origin)) == 0o600


def test_a_file_without_an_origin_is_private(dest):
    assert mode(written(dest, None)) == 0o600


@as_root
def test_a_closed_file_goes_to_the_owner_and_group_of_its_origin(photo, origin, dest):
    for path, bits in ((photo, 0o640), (photo.parent, 0o750)):
        os.chown(path, ALICE, PHOTOS)
        path.chmod(bits)
    output = written(dest, origin)
    found = [(mode(path), path.stat().st_uid, path.stat().st_gid) for path in (output, output.parent)]
    assert found == [(0o640, ALICE, PHOTOS), (0o750, ALICE, PHOTOS)]


def test_where_the_group_cannot_be_kept_it_gets_nothing(photo, origin, dest, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", refuse)
    photo.chmod(0o640)
    assert mode(written(dest, origin)) == 0o600


def test_an_acl_lets_nobody_new_in(photo, origin, dest):
    only_bob = (1, 6, -1), (2, 4, BOB), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    photo.chmod(0o640)
    set_acl(dest.url, "default", *only_bob)
    output = Path(dest.locate("a.jpg"))
    dest.write("a.jpg", b"clean", origin=origin)
    assert (mode(output), os.listxattr(output)) == (0o640, [])
    set_acl(photo, "access", *only_bob)
    dest.write("a.jpg", b"clean", origin=origin)
    assert (mode(photo), mode(output)) == (0o640, 0o600)


def test_a_photo_and_a_copy_have_the_date_of_their_origin_and_a_mask_its_own(origin, dest):
    dest.write("a.jpg", b"clean", origin=origin)
    dest.copy(origin.store, origin.key, "copy.jpg")
    dest.write("mask.png", b"mask", origin=origin._replace(derived=True))
    assert dest.date("a.jpg") == dest.date("copy.jpg") == DATE < dest.date("mask.png")


def test_aligning_narrows_and_dates_a_file_without_writing_it(photo, origin, dest):
    output = written(dest, origin)
    before, version = output.stat(), dest.stat(origin.key).version
    assert dest.align(origin.key, origin, version) == version
    photo.chmod(0o600)
    os.utime(photo, (5, 5))
    assert dest.align(origin.key, origin, "another version") == "another version"
    assert dest.align(origin.key, origin, version) == dest.stat(origin.key).version
    assert (mode(output), output.stat().st_mtime, output.stat().st_ino) == (0o600, 5, before.st_ino)


def test_aligning_never_reaches_an_original_through_a_link(photo, origin, dest):
    photo.parent.chmod(0o700)
    Path(dest.locate("a.jpg")).hardlink_to(photo)
    dest.align("a.jpg", origin, dest.stat("a.jpg").version)
    assert mode(photo) == 0o644


def test_an_edit_that_keeps_size_and_date_is_another_version(photo, origin):
    store, before = origin.store, origin.store.stat(origin.key).version
    while store.stat(origin.key).version == before:  # the kernel's clock may need a tick
        photo.write_bytes(b"ORIGINAL")
        os.utime(photo, ns=(DATE, DATE))
    with pytest.raises(ChangedError):
        store.read(origin.key, version=before)
    assert coarse(before) == f"8-{DATE}"
    assert store.read(origin.key, version=coarse(before))[0] == b"ORIGINAL"
