"""docker-compose.yml, the Dockerfile and the Kubernetes manifests, as far as they can be checked without an engine."""

import os
import re
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import yaml
from kubernetes_validate import utils as kubernetes

from deploy.programs import require
from tests.support.commands import unshade
from unshade_orchestrator.cli import main
from unshade_storage.ledger import Ledger, jobs

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy/kubernetes"


def compose_config(folder):
    command = [require("docker-compose"), "-f", ROOT / "docker-compose.yml", "--env-file", folder / ".env", "config"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def write_env(folder):
    return subprocess.run([sys.executable, ROOT / "deploy/compose_env.py"], cwd=folder, capture_output=True)


def assert_is_a_command(words):
    main.get_command(None, words[0]).make_context(words[0], list(words[1:]))


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    write_env(folder)
    done = compose_config(folder)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.fixture(scope="module")
def manifests():
    files = yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())["resources"]
    assert {path.name for path in KUBERNETES.iterdir()} == {*files, "kustomization.yaml"}
    documents = [document for name in files for document in yaml.safe_load_all((KUBERNETES / name).read_text())]
    return {(document["kind"], document["metadata"]["name"]): document for document in documents}


def test_compose_has_no_password_of_its_own(tmp_path):
    (tmp_path / ".env").touch()
    done = compose_config(tmp_path)
    assert done.returncode != 0
    assert "deploy.compose_env" in done.stderr
    assert set(re.findall(r"_PASSWORD:([-?])", (ROOT / "docker-compose.yml").read_text())) == {"?"}


def test_passwords_are_private_and_never_replaced(tmp_path):
    write_env(tmp_path)
    first = (tmp_path / ".env").read_text()
    assert write_env(tmp_path).returncode == 1
    assert (tmp_path / ".env").read_text() == first
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0


def test_services_are_pinned_checked_and_on_loopback(services):
    assert services.keys() == {"redis", "postgres", "s3", "buckets", "worker", "flower", "metrics"}
    for name, service in services.items():
        assert "build" in service or re.search(r":\d+\.\d+", service["image"]), name
        assert "healthcheck" in service or name == "buckets", name
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ())), name
    assert services["postgres"]["volumes"]
    assert services["s3"]["volumes"]
    assert not {"ports", "container_name"} & services["worker"].keys()  # either would stop --scale


def test_the_services_commands_exist(services):
    for name in ("worker", "flower", "metrics"):
        assert_is_a_command(services[name]["command"])
    assert_is_a_command(services["worker"]["healthcheck"]["test"][2:])
    known = subprocess.run([require("weed"), "server", "-h"], capture_output=True, text=True)
    flags = {word.partition("=")[0] for word in services["s3"]["command"][1:]}
    assert flags <= set((known.stdout + known.stderr).split())


def test_the_bucket_service_can_run_twice(services, bucket, s3_server):
    for _ in range(2):
        subprocess.run([sys.executable, *services["buckets"]["entrypoint"][1:]], check=True)
    assert {"photos", "scratch"} <= {found["Name"] for found in s3_server.client.list_buckets()["Buckets"]}


def test_the_image_gets_every_package_and_runs_as_the_pods_user(manifests):
    let_in = {line[1:].rstrip("/") for line in (ROOT / ".dockerignore").read_text().splitlines() if line[:1] == "!"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    needed = {package.partition("/")[0] for package in packages} | set(re.findall(r"/source/(\S+)", dockerfile))
    assert needed | {"pyproject.toml", project["project"]["readme"]} <= let_in
    user = int(re.findall(r"^USER (.+)", dockerfile, re.MULTILINE)[-1])
    assert user != 0
    for name in ("unshade-worker", "unshade-dashboard", "unshade-metrics"):
        assert manifests["Deployment", name]["spec"]["template"]["spec"]["securityContext"]["runAsUser"] == user


def test_the_manifests_fit_the_schemas_and_each_other(manifests):
    for (kind, _), manifest in manifests.items():
        if kind in ("Deployment", "Service"):
            kubernetes.validate(manifest, kubernetes.latest_version(), strict=True)
        if kind == "Deployment":
            assert_is_a_command(manifest["spec"]["template"]["spec"]["containers"][0]["args"])
    scaler = manifests["ScaledObject", "unshade-worker"]["spec"]
    assert "replicas" not in manifests["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]
    assert ("TriggerAuthentication", scaler["triggers"][0]["authenticationRef"]["name"]) in manifests


def test_the_scalers_query_counts_listing_and_photos_but_no_paused_job(manifests, cluster_env, database_url):
    def backlog():
        with psycopg.connect(database_url) as connection:
            query = manifests["ScaledObject", "unshade-worker"]["spec"]["triggers"][0]["metadata"]["query"]
            [(photos,)] = connection.execute(query)
        return photos

    with closing(Ledger(database_url)) as ledger:
        with ledger.write() as db:
            job = jobs.create(db, ["fused"], source="a", dest="b", places=[], spec={}, version="", priority=0)
        assert backlog() == 1
        with ledger.write() as db:
            jobs.tally(db, job, {}, {"fused": 5000})
        assert backlog() == 5000
    unshade("pause", job.id)
    assert backlog() == 0
