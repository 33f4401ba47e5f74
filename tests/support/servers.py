"""Fixtures for real servers on loopback and a real browser. Each starts when a test first asks for it."""

import os
import tempfile
from pathlib import Path

import pytest

from deploy.programs import require
from deploy.servers import S3, PgBouncer, Postgres, Redis
from tests.support.odd_s3 import odd_server


@pytest.fixture(scope="session")
def servers_folder():
    """Not under pytest's own folder, which is closed to the user that PostgreSQL runs as."""
    with tempfile.TemporaryDirectory(prefix="unshade-servers-") as folder:
        Path(folder).chmod(0o711)
        yield Path(folder)


def _serve(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def redis_server(servers_folder):
    yield from _serve(Redis(servers_folder))


@pytest.fixture(scope="session")
def postgres_server(servers_folder):
    server = Postgres(servers_folder)
    server.command = [*server.command, "-c", "fsync=off"]  # it matters only if the whole machine crashes
    yield from _serve(server)


@pytest.fixture(scope="session")
def pgbouncer(servers_folder, postgres_server):
    postgres_server.start()
    yield from _serve(PgBouncer(servers_folder, postgres_server))


@pytest.fixture(scope="session")
def s3_server(servers_folder):
    yield from _serve(S3(servers_folder))


@pytest.fixture
def broker_url(redis_server):
    redis_server.start()
    redis_server.flush()
    return redis_server.url


@pytest.fixture
def database_url(postgres_server):
    postgres_server.start()
    return postgres_server.new_database()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The address of a new bucket. This process and its children are pointed at its server."""
    s3_server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment().items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()


@pytest.fixture
def quirks(bucket, s3_server, monkeypatch):
    """A list for the quirks of `odd_s3`, which the bucket's server then has."""
    chosen = []
    with odd_server(s3_server, chosen) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        yield chosen


@pytest.fixture
def cluster_env(broker_url, database_url, bucket, s3_server, monkeypatch):
    """The settings of a cluster with no worker yet, which are also set in the environment."""
    settings = {
        "UNSHADE_BROKER_URL": broker_url,
        "UNSHADE_DATABASE_URL": database_url,
        "UNSHADE_SCRATCH_URL": s3_server.new_bucket(),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return settings | s3_server.environment()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so a page that needs the network fails here as it would offline.
        offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        chromium = playwright.chromium.launch(executable_path=require("chromium"), args=offline)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
