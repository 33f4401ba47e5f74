import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unshade_storage.objects import (
    MISSING,
    ChangedError,
    DiskFullError,
    RefusedError,
    StoreError,
    UnreachableError,
    open_store,
    walk,
)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/original.jpg").write_bytes(b"original")
    return tmp_path / "root"


@pytest.fixture
def store(root):
    return open_store(str(root))


def problems(store, **options):
    return {entry.key: entry.problem for page in store.pages(**options) for entry in page.entries}


def test_undecodable_names_are_listed_read_and_resumed_after(store, root):
    names = [os.fsdecode(name) for name in (b"caf\xe9/\xff.jpg", b"caf\xe9/\xff2.jpg")]
    for name in names:
        store.write(name, b"x")
    first = next(store.pages(size=1))
    assert first.token.isascii()
    assert [entry.key for entry in first.entries + next(store.pages(first.token)).entries] == names
    assert store.read(names[0])[0] == b"x"


def test_a_folder_too_large_to_sort_in_memory_is_listed_in_the_same_order(store, monkeypatch):
    for name in ("b", "a/z", "a.jpg", "é", "\U0001f600", "\uffee", os.fsdecode(b"\xff"), "Z"):
        store.write(name, b"x")
    in_memory = list(store.pages(size=3))
    monkeypatch.setattr(walk, "SORTED_IN_MEMORY", 2)
    assert list(store.pages(size=3)) == in_memory
    assert list(store.pages(in_memory[0].token, size=3)) == in_memory[1:]


def test_links_inside_are_followed_and_loops_end(store, root):
    store.write("a/1.jpg", b"x")
    store.write("b/2.jpg", b"x")
    for link, target in {"a/up": "..", "a/to-b": "../b", "b/to-a": "../a", "3.jpg": "a/1.jpg"}.items():
        (root / link).symlink_to(target)
    assert problems(store) == dict.fromkeys(["3.jpg", "a/1.jpg", "a/to-b/2.jpg", "b/2.jpg", "b/to-a/1.jpg"])
    assert store.read("3.jpg")[0] == b"x"


def test_what_cannot_be_read_is_listed_with_the_cause(store, root):
    for link, target in {"broken.jpg": "nothing", "self.jpg": "self.jpg", "out": "../outside"}.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    assert problems(store) == {
        "broken.jpg": "is a link to nothing",
        "out": walk.LEADS_OUTSIDE,
        "pipe.jpg": walk.NOT_A_FILE,
        "self.jpg": f"cannot be read: {os.strerror(errno.ELOOP)}",
    }
    with pytest.raises(RefusedError, match="not a regular file"):
        store.read("pipe.jpg")


def test_a_left_out_folder_is_not_listed_through_a_link_either(store, root):
    store.write("clean/sub/a.jpg", b"x")
    (root / "shortcut").symlink_to("clean/sub")
    assert problems(store, leave_out=["clean"]) == {}


def test_no_link_leads_a_read_or_a_write_outside(store, root):
    (root / "out").symlink_to("../outside")
    (root / "a.jpg").symlink_to("../outside/original.jpg")
    for key in ("a.jpg", "out/original.jpg", "out/new/b.jpg"):
        for use in (store.read, store.delete, store.clear, lambda key: store.write(key, b"x")):
            with pytest.raises(RefusedError, match="leads out"):
                use(key)
    assert [path.read_bytes() for path in (root.parent / "outside").iterdir()] == [b"original"]


def test_replacing_a_link_leaves_the_file_behind_it(store, root):
    store.write("kept.jpg", b"kept")
    (root / "soft.jpg").symlink_to("kept.jpg")
    (root / "hard.jpg").hardlink_to(root / "kept.jpg")
    store.write("soft.jpg", b"new")
    store.write("hard.jpg", b"new")
    assert store.read("kept.jpg")[0] == b"kept"


def test_a_root_reached_through_a_link_is_the_same_place(store, root):
    (root.parent / "alias").symlink_to(root)
    assert store.prefix_of(open_store(str(root.parent / "alias/new/clean"))) == "new/clean"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(["..", ".", "", "a", "out", "é", "\\", "C:", "\udcff", "n" * 300]), max_size=4))
def test_any_key_is_written_inside_the_root_or_refused(tmp_path_factory, parts):
    around = tmp_path_factory.mktemp("keys")
    (around / "root").mkdir()
    (around / "root/out").symlink_to(around)
    store, key = open_store(str(around / "root")), "/".join(parts)
    try:
        store.write(key, b"x")
    except RefusedError:
        assert set(problems(store)) == {"out"}
    else:
        assert set(problems(store)) == {"out", store.locate(key).removeprefix(f"{store.url}/")}
    assert [path.name for path in around.iterdir()] == ["root"]


def test_a_name_as_long_as_the_disk_allows_can_be_written(store):
    store.write("n" * 251 + ".jpg", b"x")
    assert list(problems(store)) == ["n" * 251 + ".jpg"]


def test_longer_names_are_cut_to_fit_and_found_again(store, root):
    names = [f"{'é' * 200}/{'写' * 83}{number}.jpg.png" for number in (10, 11)]
    versions = {name: store.write(name, name.encode(), expect=MISSING) for name in names}
    assert store.versions(names) == versions
    assert [store.read(name)[0].decode() for name in names] == names
    assert {str(path) for path in root.glob("é*/写*.png")} == set(map(store.locate, names))


def test_a_locked_folder_is_listed_as_such(store, root, monkeypatch):
    def locked(path, scandir=os.scandir):
        if "sub" in Path(path).parts:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return scandir(path)

    (root / "sub").mkdir()
    (root / "loop").symlink_to("loop")
    monkeypatch.setattr(os, "scandir", locked)  # root may read any folder
    assert {entry.key: entry.locked for entry in next(store.pages()).entries} == {"loop": False, "sub": True}


def test_a_file_or_folder_in_the_way_is_refused(store):
    store.write("a/b.jpg", b"x")
    for key in ("a", "a/b.jpg/c.jpg"):
        with pytest.raises(RefusedError):
            store.write(key, b"y")
    assert list(problems(store)) == ["a/b.jpg"]


def test_a_writer_frozen_just_before_its_rename_cannot_replace_a_newer_file(store, monkeypatch):
    old = store.write("a.jpg", b"old")
    rename = Path.replace

    def freeze_while_another_finishes(path, target):
        monkeypatch.undo()
        store.write("a.jpg", b"newer", expect=old)
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", freeze_while_another_finishes)
    with pytest.raises(ChangedError):
        store.write("a.jpg", b"stale", expect=old)
    assert store.read("a.jpg")[0] == b"newer"


def die_while_writing(root, key):
    program = "import os, sys; from unshade_storage.objects import open_store; os.fsync = lambda _: os._exit(9); "
    subprocess.run([sys.executable, "-c", program + "open_store(sys.argv[1]).write(sys.argv[2], b'x')", root, key])


def test_a_killed_write_is_never_listed_and_is_swept_once_stale(store, root):
    die_while_writing(root, "a/b.jpg")
    assert problems(store) == {}
    assert store.sweep(3600) == 0
    for path in root.rglob("*"):
        os.utime(path, (0, 0))
    assert store.sweep(3600) == 1
    assert list(root.rglob("*")) == [root / "a"]


def test_writing_a_file_again_removes_what_a_killed_write_left(store, root):
    die_while_writing(root, "a.jpg")
    assert list(root.iterdir())
    store.write("a.jpg", b"whole", expect=MISSING)
    assert list(root.iterdir()) == [root / "a.jpg"]


@pytest.mark.parametrize(
    ("code", "kind"), [(errno.ENOSPC, DiskFullError), (errno.EIO, UnreachableError), (errno.EACCES, RefusedError)]
)
def test_a_failed_write_says_what_kind_it_is_and_keeps_the_old_file(store, root, monkeypatch, code, kind):
    def fail(_):
        raise OSError(code, os.strerror(code))

    store.write("a.jpg", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(kind, match=r"a\.jpg"):
        store.write("a.jpg", b"new")
    assert [path.read_bytes() for path in root.iterdir()] == [b"old"]


def test_a_file_edited_while_it_is_read_is_noticed(store, root):
    store.write("a.jpg", b"one")
    with store.open("a.jpg") as (stream, _):
        (root / "a.jpg").write_bytes(b"longer")
        with pytest.raises(ChangedError):
            stream.read()


def test_a_vanished_root_is_an_outage_and_not_a_missing_photo(store, root):
    root.rmdir()
    with pytest.raises(UnreachableError, match="mounted"):
        store.read("a.jpg")
    with pytest.raises(UnreachableError):
        problems(store)
    with pytest.raises(UnreachableError, match="mounted"):
        store.write("a.jpg", b"x")


@pytest.mark.parametrize("url", ["", "gs://bucket/photos", "s3://", "s3://key:secret@bucket/photos", "s3://b/a/../c"])
def test_an_address_that_is_no_store_is_refused_without_repeating_a_secret(url):
    with pytest.raises(StoreError) as refusal:
        open_store(url)
    assert "secret" not in str(refusal.value)


def test_folders_do_not_load_boto3():
    program = "import sys, unshade_storage.objects as o; o.open_store('.'); sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
