import pytest
from click.testing import CliRunner

from unshade_orchestrator.cli import main


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{tmp_path}/ledger.sqlite")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def show(page, tmp_path):
    """Writes a report and opens it. The page may raise no error and fetch nothing."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: None if request.is_navigation_request() else faults.append(request.url))

    def show(*words):
        done = CliRunner().invoke(main, ["report", "--output", "report.html", *map(str, words)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        page.goto((tmp_path / "report.html").as_uri())
        return done

    yield show
    assert faults == []
