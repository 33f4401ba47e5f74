"""A real Redis behind TLS, whose certificate names 127.0.0.1 and which no public authority has signed."""

import json
import re
import subprocess
import sys
from urllib.request import urlopen

import pytest
import redis

from deploy import cluster
from deploy.programs import require
from deploy.servers import Redis
from deploy.service import HOST, free_ports
from tests.support import photos
from tests.support.commands import Worker, unshade
from unshade_worker import broker
from unshade_worker.settings import SettingsError

CONNECT = "from unshade_worker.app import app; app.connection().default_channel.client.ping()"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, [port] = tmp_path_factory.mktemp("tls"), free_ports(1)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}".split()
    subprocess.run([require("openssl"), *request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    server = Redis(folder)
    server.command += ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    server.command += ["--tls-ca-cert-file", certificate, "--tls-auth-clients", "optional"]
    server.tls_url = f"rediss://:{server.password}@{HOST}:{port}/0"
    server.trust, server.login = f"ssl_ca_certs={certificate}", f"ssl_certfile={certificate}&ssl_keyfile={key}"
    with server:
        yield server


def celery_connects(url, monkeypatch):
    monkeypatch.setenv("UNSHADE_BROKER_URL", url)
    done = subprocess.run([sys.executable, "-c", CONNECT], capture_output=True, text=True)
    assert not done.returncode or "CERTIFICATE_VERIFY_FAILED" in done.stderr, done.stderr
    return not done.returncode


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_a_certificate_is_verified_by_default(server, monkeypatch, fault):
    url = server.tls_url
    if fault == "another name":
        url = f"{url.replace(HOST, 'localhost')}?{server.trust}"
    monkeypatch.setenv("CELERY_BROKER_URL", f"{server.tls_url}?ssl_cert_reqs=none")
    assert not celery_connects(url, monkeypatch)
    with pytest.raises(broker.BrokerError, match=r"certificate verify failed.*ssl_ca_certs") as refusal:
        broker.check(url)
    assert server.password not in str(refusal.value)


@pytest.mark.parametrize("spelling", ["CERT_NONE", "none"])
def test_verifying_can_be_turned_off(server, monkeypatch, spelling):
    broker.check(url := f"{server.tls_url}?ssl_cert_reqs={spelling}")
    assert celery_connects(url, monkeypatch)


def test_the_name_alone_can_be_let_pass(server):
    broker.check(f"{server.tls_url.replace(HOST, 'localhost')}?{server.trust}&ssl_check_hostname=False")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"rediss://{HOST}?ssl_cert_reqs=requierd", "required, optional, none"),
        (f"rediss://{HOST}?ssl_ca_cert=/", "ssl_ca_certs"),
        (f"rediss://{HOST}?ssl_ca_certs=/nowhere.pem", "/nowhere.pem, which does not exist"),
        (f"redis://{HOST}?ssl_cert_reqs=required", "must start with rediss://"),
    ],
)
def test_a_wrong_option_is_named(url, cause):
    with pytest.raises(SettingsError, match=cause):
        broker.parse(url)


def test_a_job_and_flower_work_over_tls_with_a_client_certificate(server, database_url, tmp_path, request):
    with redis.Redis.from_url(server.url) as client:
        client.config_set("tls-auth-clients", "yes")
        request.addfinalizer(lambda: client.config_set("tls-auth-clients", "optional"))
    url = f"{server.tls_url}?ssl_cert_reqs=CERT_REQUIRED&{server.trust}&{server.login}"
    env = {"UNSHADE_BROKER_URL": url, "UNSHADE_DATABASE_URL": database_url, "FLOWER_UNAUTHENTICATED_API": "true"}
    photos.fill(tmp_path / "raw", [photos.drawn(0)], tmp_path / "masks")
    (tmp_path / "cheap.toml").write_text(photos.CHEAP_RECIPE)
    words = ["raw", "clean", "--masks", "masks", "--recipe", "cheap.toml", "--wait", "--json"]
    with cluster.dashboard(tmp_path, env, 0) as dashboard, Worker("worker", tmp_path, env=env):
        assert json.loads(unshade("submit", *words, env=env, cwd=tmp_path).stdout)["done"] == 1
        flower = re.search(r"http://\S+", dashboard.log.read_text())[0]
        assert "unshade.fused" in urlopen(f"{flower}/api/tasks").read().decode()
        urlopen(f"{flower}/api/workers?refresh=1").read()
        assert "fused" in urlopen(f"{flower}/api/queues/length").read().decode()
