import re
from pathlib import Path

import pytest

from tests.support.commands import Command


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{tmp_path}/ledger.sqlite")
    monkeypatch.chdir(tmp_path)


class Server(Command):
    @property
    def link(self):
        return next(iter(re.findall(r"(http://\S+)\n", self.log.read_text())), None)

    def _answers(self):
        return bool(self.link)


@pytest.fixture
def serve(tmp_path):
    """Starts `unshade review`, and returns its link."""
    server = Server("review", Path(tmp_path, "logs"), "review")

    def serve():
        server.start()
        return server.link

    yield serve
    server.kill()
    assert "Traceback" not in server.log.read_text()
