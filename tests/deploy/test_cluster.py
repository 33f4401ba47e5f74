"""`make cluster`, with Flower in a real browser."""

import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from deploy.service import HOST, Service, free_ports
from tests.support import photos
from tests.support.commands import unshade, until


@pytest.fixture
def cluster(servers_folder, tmp_path):
    [port] = free_ports(1)
    command = [sys.executable, "-m", "deploy.cluster", "--folder", servers_folder / "cluster", "--port", port]
    command += ["--workers", 2, "--concurrency", 1]
    with Service("cluster", tmp_path, command, {"PYTHONPATH": str(Path(__file__).parents[2])}) as service:
        until(lambda: "The cluster is up" in service.log.read_text() or not service.running)
        assert service.running, service.log.read_text()
        yield service, f"http://{HOST}:{port}"


def test_the_local_cluster_does_a_job_that_flower_shows_and_leaves_no_process(cluster, page, tmp_path):
    service, flower = cluster
    exports = [shlex.split(line)[1] for line in service.log.read_text().splitlines() if line.startswith("export ")]
    env = dict(export.split("=", 1) for export in exports)
    processes = psutil.Process(service.process.pid).children(recursive=True)
    listening = [found for process in processes for found in process.net_connections() if found.status == "LISTEN"]
    assert {found.laddr.ip for found in listening} == {HOST}

    photos.fill(tmp_path / "raw", map(photos.drawn, range(4)), tmp_path / "masks")
    (tmp_path / "cheap.toml").write_text(photos.CHEAP_RECIPE)
    words = ["raw", "s3://photos/clean", "--masks", "masks", "--recipe", "cheap.toml", "--staged", "--wait", "--json"]
    summary = json.loads(unshade("submit", *words, env=env, cwd=tmp_path).stdout)
    assert summary["done"] == 4
    findings = unshade("doctor", "s3://photos/clean", env=env).stdout.splitlines()
    assert [line.split()[:2] for line in findings if not line.startswith("ok")] == [["--", "webhook"]]
    unshade("doctor", "--worker", env=env)

    page.goto(flower)
    workers = page.locator("#workers-table tbody tr", has_text="Online")
    expect(workers).to_have_count(2, timeout=60_000)
    workers.first.get_by_role("link").first.click()
    expect(page.locator("body")).to_contain_text("unshade.relight", timeout=60_000)
    assert env["UNSHADE_BROKER_URL"].split(":")[2].partition("@")[0] not in page.content()
    page.goto(f"{flower}/tasks")
    for name in ("unshade.matte", "unshade.relight"):
        task = page.locator("#tasks-table tbody tr", has_text=name).filter(has_text="SUCCESS").first
        expect(task).to_contain_text(f"'job': {summary['job']}", timeout=60_000)

    service.stop()
    assert psutil.wait_procs(processes, timeout=10)[1] == []
