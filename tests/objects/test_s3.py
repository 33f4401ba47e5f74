import random
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from deploy.service import HOST
from unshade_storage.objects import (
    MISSING,
    ChangedError,
    MissingError,
    RefusedError,
    UnreachableError,
    open_store,
    s3,
    s3_writing,
)

PART = 5 << 20
LARGE = random.Random(0).randbytes(2 * PART + 123)


@pytest.fixture
def name(bucket):
    return bucket.removeprefix("s3://")


@pytest.fixture
def store(bucket):
    return open_store(bucket)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(s3_writing, "PART", PART)
    monkeypatch.setattr(s3_writing, "COPY_PART", PART)


class Relay(socketserver.ThreadingTCPServer):
    """Stands between the store and the server, counts what comes back, and can cut it short."""

    daemon_threads = True
    received = 0
    cuts = 0

    def __init__(self, port):
        super().__init__((HOST, 0), None)
        self.port = port

    def finish_request(self, client, _):
        with socket.create_connection((HOST, self.port)) as server, suppress(OSError):
            threading.Thread(target=self.forward, args=(client, server), daemon=True).start()
            passed = 0
            while chunk := server.recv(65536):
                self.received += len(chunk)
                client.sendall(chunk)
                passed += len(chunk)
                if self.cuts and passed > 3_000_000:
                    self.cuts -= 1
                    return

    @staticmethod
    def forward(client, server):
        with suppress(OSError):
            while chunk := client.recv(65536):
                server.sendall(chunk)


@pytest.fixture
def relay(bucket, s3_server, monkeypatch):
    with Relay(s3_server.port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{relay.server_address[1]}")
        yield relay
        relay.shutdown()


def test_writes_and_copies_carry_their_content_type(store, name, s3_server):
    store.write("a.jpg", b"x", content_type="image/jpeg")
    store.copy(store, "a.jpg", "b.png", content_type="image/png")
    types = [s3_server.client.head_object(Bucket=name, Key=key)["ContentType"] for key in ("a.jpg", "b.png")]
    assert types == ["image/jpeg", "image/png"]


def test_a_large_file_goes_up_in_parts_and_on_the_same_terms(store, name, s3_server, small_parts):
    version = store.write("a.tif", LARGE, content_type="image/tiff", expect=MISSING)
    assert version.endswith("-3")
    assert store.read("a.tif") == (LARGE, version)
    assert s3_server.client.head_object(Bucket=name, Key="a.tif")["ContentType"] == "image/tiff"
    with pytest.raises(ChangedError):
        store.write("a.tif", LARGE[1:], expect=MISSING)
    assert not s3_server.client.list_multipart_uploads(Bucket=name).get("Uploads")
    assert store.write("a.tif", LARGE[1:], expect=version) == store.stat("a.tif").version != version


@pytest.mark.parametrize("size", [PART, len(LARGE)])
def test_a_copy_stays_on_the_server(bucket, relay, small_parts, size):
    store = open_store(bucket)
    store.write("a.mov", LARGE[:size])
    version = store.copy(store, "a.mov", "b.mov", expect=MISSING)
    assert relay.received < 100_000
    assert store.read("b.mov") == (LARGE[:size], version)


def test_a_header_is_read_without_fetching_the_rest(bucket, relay):
    store = open_store(bucket)
    store.write("a.tif", LARGE)
    with store.seekable("a.tif") as file:
        file.seek(PART)
        assert file.read(8) == LARGE[PART : PART + 8]
    assert relay.received < 500_000


def test_many_versions_come_from_a_listing(store, monkeypatch):
    versions = {f"trip/{number:02}.jpg": store.write(f"trip/{number:02}.jpg", bytes(number)) for number in range(12)}
    del versions["trip/00.jpg"]
    monkeypatch.delattr(s3.S3Store, "_head")
    assert store.versions(list(versions)) == versions


def test_a_cut_download_goes_on_where_it_stopped(bucket, relay, tmp_path):
    store, folder = open_store(bucket), open_store(str(tmp_path))
    store.write("a.mov", LARGE)
    relay.cuts = 2
    folder.copy(store, "a.mov", "a.mov")
    assert (relay.cuts, folder.read("a.mov")[0]) == (0, LARGE)
    relay.cuts = 1
    assert (store.read("a.mov")[0], relay.cuts) == (LARGE, 0)


def test_a_missing_bucket_is_named_and_never_created(bucket, s3_server):
    store = open_store("s3://misspelt/photos")
    for check in (store.check, store.check_writable):
        with pytest.raises(MissingError, match="the bucket misspelt does not exist"):
            check()
    with pytest.raises(UnreachableError):
        store.write("a.jpg", b"x")
    assert "misspelt" not in [found["Name"] for found in s3_server.client.list_buckets()["Buckets"]]


def test_a_server_that_is_down_is_an_outage_and_its_login_stays_secret(bucket, monkeypatch):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://me:hunter2@{HOST}:{closed.getsockname()[1]}")
        with pytest.raises(UnreachableError, match=r"a\.jpg") as outage:
            open_store(bucket).read("a.jpg")
    assert "hunter2" not in str(outage.value)


def test_wrong_credentials_are_blamed_on_no_photo(bucket, monkeypatch):
    open_store(bucket).write("a.jpg", b"x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    store = open_store(bucket)
    for use in (store.check, store.check_writable, lambda: store.read("a.jpg"), lambda: store.stat("a.jpg")):
        with pytest.raises(UnreachableError, match="AWS_SECRET_ACCESS_KEY"):
            use()


def test_a_rotated_credentials_file_is_read_again(bucket, s3_server, tmp_path, monkeypatch):
    def rotate(secret):
        (tmp_path / "new").write_text(f"[default]\naws_access_key_id=unshade\naws_secret_access_key={secret}\n")
        (tmp_path / "new").replace(tmp_path / "credentials")

    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    rotate("expired")
    store = open_store(bucket)
    with pytest.raises(UnreachableError, match="credentials are refused"):
        store.write("a.jpg", b"x")
    rotate(s3_server.password)
    store.write("a.jpg", b"x")


@pytest.mark.parametrize(("variable", "profile", "attempts"), [(None, None, 3), ("1", "2", 1), (None, "2", 2)])
def test_the_number_of_attempts_is_the_users(store, quirks, tmp_path, monkeypatch, variable, profile, attempts):
    seen = []
    quirks.append(lambda request: seen.append(request) or (500, "InternalError"))
    (tmp_path / "config").write_text(f"[default]\nmax_attempts={profile}\n" if profile else "")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    if variable:
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", variable)
    with pytest.raises(UnreachableError):
        store.read("a.jpg")
    assert len(seen) == attempts


@pytest.mark.parametrize("key", ["a\\b.jpg", "caf\udce9.jpg"])
def test_a_name_that_a_server_would_change_is_refused(store, key):
    with pytest.raises(RefusedError, match="cannot be an S3 key"):
        store.write(key, b"x")


def test_folder_markers_are_not_listed(store, name, s3_server):
    s3_server.client.put_object(Bucket=name, Key="trip/")
    store.write("trip/a.jpg", b"x")
    assert [entry.key for entry in next(store.pages()).entries] == ["trip/a.jpg"]


def test_an_unfinished_upload_is_swept_only_after_a_day(store, name, s3_server, monkeypatch):
    upload = s3_server.client.create_multipart_upload(Bucket=name, Key="a.tif")["UploadId"]
    s3_server.client.upload_part(Bucket=name, Key="a.tif", UploadId=upload, PartNumber=1, Body=b"x")
    assert store.sweep(0) == 0
    monkeypatch.setattr(s3, "_DAY", -60)
    assert store.sweep(-60) == 1
    assert not s3_server.client.list_multipart_uploads(Bucket=name).get("Uploads")
