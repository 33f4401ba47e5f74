import re
import socket

import pytest
from click.testing import CliRunner

from deploy import cluster
from deploy.service import HOST
from tests.support.commands import unshade
from unshade_orchestrator.cli import main


@pytest.mark.parametrize(
    ("address", "login"), [("0.0.0.0", ""), ("", ""), ("::", ","), ("0.0.0.0", "me:"), (HOST, "hunter2")]
)
def test_no_other_machine_is_served_without_a_whole_login(address, login):
    env = {"FLOWER_BASIC_AUTH": login, "UNSHADE_BROKER_URL": ""}
    done = CliRunner().invoke(main, ["dashboard", "--address", address], env=env)
    assert done.exit_code == 2
    assert "FLOWER_BASIC_AUTH" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_login_guards_all_but_the_health_check(broker_url, page, tmp_path):
    env = {"UNSHADE_BROKER_URL": broker_url, "FLOWER_BASIC_AUTH": "me:hunter2"}
    with cluster.dashboard(tmp_path, env, 0) as dashboard:
        url = re.search(r"http://\S+", dashboard.log.read_text())[0]
        assert [page.request.get(url + path).status for path in ("/", "/api/tasks", "/healthcheck")] == [401, 401, 200]
        assert page.goto(url.replace("//", "//me:hunter2@")).status == 200
        process = dashboard.process
    assert process.returncode == 0


def test_a_taken_port_is_named(broker_url):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        done = unshade("dashboard", "--port", port, env={"UNSHADE_BROKER_URL": broker_url}, code=2)
    assert f"port {port}" in done.stderr
