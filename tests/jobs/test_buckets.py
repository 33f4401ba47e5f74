"""Whole jobs on S3 servers, also on those that have no conditional writes."""

import json
import os

import pytest

from tests.support import photos
from tests.support.commands import finished, look, unshade, until
from tests.support.odd_s3 import ignores_conditions, refuses_conditions
from unshade_storage.objects import open_store

TRAITS = {"CacheControl": "private", "ContentEncoding": "identity"}
TAGS = [{"Key": "access", "Value": "staff"}]


@pytest.mark.parametrize(("command", "quirk"), [("run", ignores_conditions), ("submit", refuses_conditions)])
def test_outputs_keep_their_tags_and_are_replaced_on_any_server(
    album, cluster_env, bucket, quirks, s3_server, background, command, quirk
):
    quirks.append(quirk)
    s3, name = s3_server.client, bucket.removeprefix("s3://")
    photo, mask = photos.drawn(1)
    album.put(album.masks / "a.jpg.png", mask)
    s3.put_object(Bucket=name, Key="raw/a.jpg", Body=photo, Metadata={"client": "7"}, Tagging="access=staff", **TRAITS)
    album.source, words = f"{bucket}/raw", ["--json"]
    if command == "submit":
        background("worker")
        words.append("--wait")

    def clean(*more):
        return json.loads(unshade(command, *album.words(f"{bucket}/clean"), *words, *more).stdout)

    assert clean("--save-masks", f"{bucket}/masks")["done"] == 1
    assert clean("--strength", 0.5)["replaced"] == 1
    head = s3.head_object(Bucket=name, Key="clean/a.jpg")
    assert {trait: head[trait] for trait in TRAITS} == TRAITS
    assert {key.lower(): value for key, value in head["Metadata"].items()}["client"] == "7"
    for key in ("clean/a.jpg", "masks/a.jpg.png"):
        assert s3.get_object_tagging(Bucket=name, Key=key)["TagSet"] == TAGS
    assert len(s3.list_objects_v2(Bucket=name)["Contents"]) == 3


def test_a_date_survives_the_way_through_a_bucket(album, bucket):
    album.add("a.jpg")
    os.utime(album.source / "a.jpg", (1e9, 1e9))
    album.run(dest=bucket)
    unshade("run", bucket, album.dest, "--strength", 0)
    assert (album.dest / "a.jpg").stat().st_mtime == 1e9


def test_a_running_worker_takes_up_rotated_credentials(album, cluster_env, bucket, s3_server, background, monkeypatch):
    def rotate(secret):
        (album.root / "new").write_text(f"[default]\naws_access_key_id=unshade\naws_secret_access_key={secret}\n")
        (album.root / "new").replace(album.root / "credentials")

    album.add("a.jpg")
    job = album.submit(dest=bucket)
    rotate("expired")
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(album.root / "credentials"))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.delenv(name)
        background("worker")
    until(lambda: "credentials are refused" in (look(job).reason or ""))
    rotate(s3_server.password)
    assert finished(job).counts["done"] == 1
    assert open_store(bucket).stat("a.jpg")
