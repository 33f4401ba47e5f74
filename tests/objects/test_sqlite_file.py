"""Who may read a SQLite ledger, and how it is journalled."""

import stat
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from unshade_storage.ledger import Ledger


def used(path):
    """The journal's kind, and the modes of the ledger's files while it is open."""
    with closing(Ledger(f"sqlite:///{path}")) as ledger, ledger.write() as db:
        modes = {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
        return db.exec_driver_sql("PRAGMA journal_mode").scalar(), modes


def test_a_new_ledger_is_private(tmp_path):
    assert used(tmp_path / "state/ledger.sqlite") == ("wal", {0o600})
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == 0o700


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640), (0o664, 0o664)])
def test_an_old_ledger_is_closed_unless_it_was_shared_on_purpose(tmp_path, before, after):
    used(tmp_path / "ledger.sqlite")
    (tmp_path / "ledger.sqlite").chmod(before)
    assert used(tmp_path / "ledger.sqlite")[1] == {after}


def test_a_ledger_on_a_network_folder_leaves_wal_for_good(tmp_path, monkeypatch):
    old, new, local = (tmp_path / name / "ledger.sqlite" for name in ("home/old", "home/new", "home/local"))
    used(old)
    table = [
        SimpleNamespace(mountpoint=str(tmp_path / point), fstype=kind, opts="rw")
        for point, kind in (("home", "autofs"), ("home/local", "ext4"), ("home", "nfs4"))
    ]
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "disk_partitions", lambda all: table)
        assert [used(path)[0] for path in (old, new, local)] == ["delete", "delete", "wal"]
    assert used(old)[0] == "delete"
