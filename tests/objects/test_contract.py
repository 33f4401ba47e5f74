"""What folders and buckets both promise."""

import hashlib
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from unshade_storage.objects import (
    MISSING,
    ChangedError,
    Entry,
    MissingError,
    RefusedError,
    UnreachableError,
    open_source,
    open_store,
)

NAMES = ["-dash.jpg", "a b/é ü.JPG", "a+b%20&c=#?.png", "a.jpg", "a/b.jpg", "a/c/d.jpg", "a-b/e.jpg", "影子/照片.jpg"]


@pytest.fixture(params=["folder", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "folder" else request.getfixturevalue("bucket")


@pytest.fixture
def store(root):
    return writable(f"{root}/photos")


def writable(url):
    store = open_store(url)
    store.check_writable()
    return store


def keys(store, token=None, **options):
    return [entry.key for page in store.pages(token, **options) for entry in page.entries]


def test_a_write_comes_back_with_one_version_from_every_method(store):
    versions = {name: store.write(name, name.encode()) for name in NAMES}
    listed = {entry.key: entry for page in store.pages() for entry in page.entries}
    assert listed.keys() == versions.keys()
    for name, version in versions.items():
        data = name.encode()
        assert store.read(name) == (data, version)
        assert store.digest(name) == (hashlib.sha256(data).hexdigest(), version)
        assert store.stat(name) == listed[name] == Entry(name, len(data), version)
    assert store.versions([*NAMES, "missing.jpg", "a\0b"]) == versions


def test_a_file_can_be_read_in_pieces(store):
    store.write("a.tif", b"0123456789")
    with store.seekable("a.tif") as file:
        assert (file.read(2), file.seek(-3, os.SEEK_END), file.read(), file.tell()) == (b"01", 7, b"789", 10)
    with pytest.raises(MissingError):
        store.seekable("b.tif")


def test_an_empty_file_is_a_file(store):
    version = store.write("empty.jpg", b"")
    assert store.read("empty.jpg") == (b"", version)
    assert store.read("empty.jpg")[1] != store.write("empty.jpg", b"x")


@pytest.mark.parametrize("size", [1, 3])
def test_a_listing_resumes_after_any_page(store, size):
    for name in NAMES:
        store.write(name, b"x")
    seen = []
    for page in store.pages(size=size):
        seen += [entry.key for entry in page.entries]
        if page.token is not None:
            assert page.token.isascii()
            assert sorted(seen + keys(open_store(store.url), page.token, size=size)) == sorted(NAMES)
    assert page.token is None
    assert sorted(seen) == sorted(NAMES)


def test_a_listing_resumes_after_a_file_that_was_deleted(store):
    for name in ("a/1.jpg", "a/2.jpg", "b/3.jpg"):
        store.write(name, b"x")
    first = next(store.pages(size=2))
    store.clear("a")
    assert keys(store, first.token) == ["b/3.jpg"]


def test_a_nested_store_can_be_left_out_but_not_its_namesakes(store, root):
    for name in ("clean/a.jpg", "clean.jpg", "cleaner/b.jpg", "x/clean/c.jpg"):
        store.write(name, b"x")
    writable(f"{root}/photos2").write("other.jpg", b"x")
    prefix = store.prefix_of(open_store(f"{root}/photos/clean/"))
    assert sorted(keys(store, leave_out=[prefix])) == ["clean.jpg", "cleaner/b.jpg", "x/clean/c.jpg"]
    assert store.prefix_of(open_store(f"{root}/photos/")) == ""
    assert store.prefix_of(open_store(f"{root}/photos2")) is None
    assert store.prefix_of(open_store(root)) is None


def test_a_write_happens_only_over_what_was_expected(store):
    first = store.write("a.jpg", b"one", expect=MISSING)
    with pytest.raises(ChangedError, match=r"a\.jpg"):
        store.write("a.jpg", b"two", expect=MISSING)
    second = store.write("a.jpg", b"two", expect=first)
    with pytest.raises(ChangedError):
        store.write("a.jpg", b"old", expect=first)
    assert store.read("a.jpg") == (b"two", second)
    store.delete("a.jpg")
    with pytest.raises(ChangedError):
        store.write("a.jpg", b"old", expect=second)
    assert store.stat("a.jpg") is None


def test_of_racing_writers_one_at_most_wins(store, root):
    def attempt(data, expect):
        try:
            return data, store.write("a.jpg", data, expect=expect)
        except (ChangedError, UnreachableError):
            return None

    version = MISSING
    with ThreadPoolExecutor(4) as pool:
        for turn in range(2 if root.startswith("s3:") else 100):
            attempts = pool.map(attempt, [f"{turn} {writer}".encode() for writer in range(4)], [version] * 4)
            winners = list(filter(None, attempts))
            if winners:
                assert winners == [store.read("a.jpg")]
                version = winners[0][1]
    assert version == store.stat("a.jpg").version


def test_a_read_tells_missing_from_changed_from_too_large(store):
    old = store.write("a.jpg", b"one")
    store.write("a.jpg", b"two")
    with pytest.raises(MissingError, match=r"b\.jpg does not exist"):
        store.read("b.jpg")
    with pytest.raises(ChangedError):
        store.read("a.jpg", version=old)
    with pytest.raises(RefusedError, match="over the limit"):
        store.read("a.jpg", limit=2)


@pytest.mark.parametrize("from_folder", [False, True])
def test_a_copy_keeps_the_terms_of_a_write(store, root, tmp_path, from_folder):
    source = writable(str(tmp_path / "source") if from_folder else f"{root}/source")
    data = random.Random(0).randbytes(3_000_000)
    old = source.write("a b+é.mov", b"old")
    version = source.write("a b+é.mov", data)
    with pytest.raises(ChangedError, match="source"):
        store.copy(source, "a b+é.mov", "b.mov", version=old)
    with pytest.raises(MissingError, match="source"):
        store.copy(source, "nothing.mov", "b.mov")
    copied = store.copy(source, "a b+é.mov", "b.mov", version=version, expect=MISSING)
    assert store.read("b.mov") == (data, copied)
    with pytest.raises(ChangedError, match="photos"):
        store.copy(source, "a b+é.mov", "b.mov", expect=MISSING)


@pytest.mark.parametrize("key", ["", "/etc/x", "../x", "a/../../x", "a/./b", "a//b", "a/", "..", "a\0b"])
def test_only_plain_relative_keys_are_served(store, key):
    for use in (store.stat, store.read, store.delete, store.clear, lambda key: store.write(key, b"x")):
        with pytest.raises(RefusedError, match="not a plain relative path"):
            use(key)


def test_clearing_a_prefix_spares_its_neighbours(store):
    for name in ("1/a", "1/b/c", "12/a"):
        store.write(name, b"x")
    store.clear("1")
    store.clear("1")
    store.delete("never there")
    assert keys(store) == ["12/a"]


def test_checks_find_a_missing_place_and_leave_nothing_behind(root):
    store = open_store(f"{root}/photos")
    with pytest.raises(MissingError, match="photos"):
        store.check()
    store.check_writable()
    assert not store.ignores_case()
    assert keys(store) == []
    assert store.sweep(0) == 0
    store.write("a.jpg", b"x")
    store.check()


def test_a_source_may_be_one_photo(store):
    store.write("trip/a.jpg", b"x")
    parent, key = open_source(f"{store.url}/trip/a.jpg")
    assert (parent.url, key) == (store.locate("trip"), "a.jpg")
    folder, key = open_source(f"{store.url}/trip")
    assert (folder.url, key) == (store.locate("trip"), None)
