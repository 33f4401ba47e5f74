"""Servers that ignore or refuse conditional writes."""

import pytest

from tests.support.odd_s3 import answers, ignores_conditions, ignores_if_match, refuses_conditions
from unshade_storage.objects import MISSING, ChangedError, RefusedError, UnreachableError, open_store

NO_LIST_OF_UPLOADS = answers("uploads&", 403, "AccessDenied")
SERVERS = {
    "heeds": ([], "conditions"),
    "ignores": ([ignores_conditions], "eviction"),
    "ignores If-Match": ([ignores_if_match], "eviction"),
    "refuses": ([refuses_conditions], "eviction"),
    "refuses, and lists no uploads": ([refuses_conditions, NO_LIST_OF_UPLOADS], "last look"),
}


def surveyed(url):
    store = open_store(url)
    store.check_writable()
    return open_store(url, store.survey())


@pytest.mark.parametrize("server", SERVERS)
def test_a_write_happens_only_over_what_was_expected(bucket, quirks, s3_server, server):
    quirks += SERVERS[server][0]
    store = surveyed(bucket)
    assert store.survey() == SERVERS[server][1]
    first = store.write("a.jpg", b"one", expect=MISSING)
    second = store.write("a.jpg", b"two", expect=first)
    store.write("empty", b"", expect=MISSING)
    for stale in (MISSING, first):
        with pytest.raises(ChangedError):
            store.write("a.jpg", b"old", expect=stale)
        with pytest.raises(ChangedError):
            store.copy(store, "empty", "a.jpg", expect=stale)
    assert store.read("a.jpg") == (b"two", second)
    copied = store.copy(store, "a.jpg", "b.jpg", expect=MISSING)
    assert store.read("b.jpg") == (b"two", copied)
    name = bucket.removeprefix("s3://")
    assert len(s3_server.client.list_objects_v2(Bucket=name)["Contents"]) == 3
    assert not s3_server.client.list_multipart_uploads(Bucket=name).get("Uploads")


@pytest.mark.parametrize("quirk", [ignores_conditions, refuses_conditions])
@pytest.mark.parametrize("key", ["a.jpg", "a b/é+%20.jpg"])
def test_a_writer_frozen_after_its_last_look_cannot_replace_a_newer_file(bucket, quirks, quirk, key):
    def freeze_while_another_finishes(request):
        if request.command == "POST" and "uploadId=" in request.path:
            quirks.pop()
            store.write(key, b"newer", expect=old)

    quirks.append(quirk)
    store = surveyed(f"{bucket}/clean")
    old = store.write(key, b"old")
    quirks.append(freeze_while_another_finishes)
    with pytest.raises((ChangedError, UnreachableError)):
        store.write(key, b"stale", expect=old)
    assert store.read(key)[0] == b"newer"


def test_a_place_that_may_not_be_written_is_refused(bucket, quirks):
    quirks.append(lambda request: (403, "AccessDenied") if request.command == "PUT" else None)
    with pytest.raises(RefusedError, match="AccessDenied"):
        open_store(bucket).check_writable()
