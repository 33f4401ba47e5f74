"""An object takes the metadata, tags, headers and date of its origin."""

import os

import pytest

from tests.support.odd_s3 import answers
from unshade_storage.objects import MISSING, Origin, RefusedError, open_store, s3_writing

HEADERS = {
    "CacheControl": "private, max-age=60",
    "ContentDisposition": 'attachment; filename="a.jpg"',
    "ContentEncoding": "identity",
    "ContentLanguage": "de",
}
TAGS = {"access": "staff only", "client": "a+b=c"}
METADATA = {"photographer": "Ann", "md5chksum": "of the old bytes", "mtime": "1234567890.25"}


@pytest.fixture
def origin(bucket, s3_server):
    at = {"Bucket": bucket.removeprefix("s3://"), "Key": "raw/a.jpg"}
    s3_server.client.put_object(**at, Body=b"original", ContentType="image/pjpeg", Metadata=METADATA, **HEADERS)
    s3_server.client.put_object_tagging(**at, Tagging={"TagSet": [{"Key": k, "Value": v} for k, v in TAGS.items()]})
    return Origin(open_store(f"{bucket}/raw"), "a.jpg")


@pytest.fixture
def dest(bucket):
    return open_store(f"{bucket}/clean")


@pytest.fixture
def traits(bucket, s3_server):
    def of(key):
        at = {"Bucket": bucket.removeprefix("s3://"), "Key": f"clean/{key}"}
        head, tags = s3_server.client.head_object(**at), s3_server.client.get_object_tagging(**at)["TagSet"]
        headers = {name: head[name] for name in (*HEADERS, "ContentType") if name in head}
        return headers, {k.lower(): v for k, v in head["Metadata"].items()}, {tag["Key"]: tag["Value"] for tag in tags}

    return of


def test_a_photo_keeps_all_but_the_checksum_of_its_old_bytes(origin, traits, bucket):
    for guard in s3_writing.Guard:  # one of them uploads in parts
        dest = open_store(f"{bucket}/clean", guard)
        dest.write("a.jpg", b"clean", content_type="image/jpeg", expect=MISSING, origin=origin)
        metadata = {"photographer": "Ann", "mtime": "1234567890.25"}
        assert traits("a.jpg") == (HEADERS | {"ContentType": "image/jpeg"}, metadata, TAGS)
        dest.delete("a.jpg")


def test_a_copy_keeps_everything(origin, dest, traits):
    dest.copy(origin.store, "a.jpg", "a.jpg", content_type="image/jpeg")
    assert traits("a.jpg") == (HEADERS | {"ContentType": "image/pjpeg"}, METADATA, TAGS)


def test_a_mask_keeps_what_decides_access(origin, dest, traits):
    dest.write("a.jpg.png", b"mask", content_type="image/png", origin=origin._replace(derived=True))
    headers = {"CacheControl": HEADERS["CacheControl"], "ContentType": "image/png"}
    assert traits("a.jpg.png") == (headers, {"photographer": "Ann"}, TAGS)


def test_aligning_adds_what_an_object_lacks_and_then_leaves_it(origin, dest, traits, quirks):
    version = dest.align("a.jpg", origin, dest.write("a.jpg", b"clean", content_type="image/jpeg"))
    assert dest.read("a.jpg") == (b"clean", version)
    assert traits("a.jpg")[::2] == (HEADERS | {"ContentType": "image/jpeg"}, TAGS)
    quirks.append(lambda request: (403, "AccessDenied") if request.command == "PUT" else None)
    assert dest.align("a.jpg", origin, version) == version


def test_a_date_passes_from_a_folder_through_a_bucket_and_back(dest, tmp_path):
    folder, date = open_store(str(tmp_path)), 1_200_000_000_000_000_001
    (tmp_path / "a.jpg").touch()
    os.utime(tmp_path / "a.jpg", ns=(date, date))
    dest.copy(folder, "a.jpg", "a.jpg")
    folder.copy(dest, "a.jpg", "back.jpg")
    assert (tmp_path / "back.jpg").stat().st_mtime_ns == date


@pytest.mark.parametrize("stated", [{}, {"mtime": "yesterday"}, {"mtime": "nan"}, {"mtime": "1e30"}])
def test_an_object_that_states_no_date_has_that_of_its_upload(bucket, s3_server, stated):
    at = {"Bucket": bucket.removeprefix("s3://"), "Key": "a.jpg"}
    s3_server.client.put_object(**at, Body=b"x", Metadata=stated)
    assert open_store(bucket).date("a.jpg") == s3_server.client.head_object(**at)["LastModified"].timestamp() * 10**9


def test_tags_that_may_not_be_read_stop_a_job_unless_they_are_optional(origin, dest, quirks, monkeypatch):
    quirks.append(answers("tagging", 403, "AccessDenied"))
    for use in (lambda: dest.check_writable(origin.store), lambda: dest.write("a.jpg", b"clean", origin=origin)):
        with pytest.raises(RefusedError, match="s3:GetObjectTagging"):
            use()
    assert dest.stat("a.jpg") is None
    monkeypatch.setenv("UNSHADE_S3_TAGS", "optional")
    dest.check_writable(origin.store)
    dest.write("a.jpg", b"clean", origin=origin)


def sends_the_object_instead(request):
    request.path = request.path.removesuffix("?tagging")


@pytest.mark.parametrize(
    "quirk", [answers("tagging", 501, "NotImplemented"), answers("tagging", 400, "Invalid"), sends_the_object_instead]
)
def test_a_server_without_tags_is_sent_none(origin, dest, traits, quirks, quirk):
    quirks += [quirk, lambda request: (501, "NotImplemented") if "x-amz-tagging" in request.headers else None]
    dest.write("a.jpg", b"clean", origin=origin)
    assert traits("a.jpg")[1]["photographer"] == "Ann"
