"""`unshade run` under signals, crashes and a full disk."""

import os
import pty
import signal
import subprocess
from contextlib import closing, suppress

import numba
import psutil
import pytest
from sqlalchemy import select

from tests.support.commands import UNSHADE, Command, look, unshade, until, with_faults
from tests.support.disks import mount, unmount, with_own_mounts
from unshade import files
from unshade_orchestrator.jobs import control, preflight
from unshade_orchestrator.jobs.lifecycle import Lifecycle
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger, batches, schema
from unshade_worker import settings
from unshade_worker.batch import Processor

SLOW = with_faults(FAULT_DELAY=0.5)


@pytest.fixture
def slow_run(album, background):
    """A run of many photos that has written its first."""
    album.add_many(40)
    command = background("run", *album.words(), "--workers", 1, env=SLOW)
    until(lambda: any(album.dest.glob("*.jpg")))
    return command


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_ctrl_c_stops_at_once_and_the_same_command_finishes(album, slow_run):
    slow_run.signal_group(signal.SIGINT)
    assert slow_run.wait() == 130
    assert "Traceback" not in slow_run.log.read_text()
    assert all(name.endswith(".jpg") for name in album.files())
    assert {row["attempts"] for row in album.results("--state", "pending").values()} == {0}
    summary = album.run()
    assert summary["done"] + summary["current"] == len(album.files()) == 40


def test_a_killed_run_takes_its_children_along_and_is_taken_over_at_once(album, slow_run):
    assert "job 1 is running" in unshade("run", *album.words(), code=2).stderr
    children = slow_run.descendants()
    os.kill(slow_run.pid, signal.SIGKILL)
    until(lambda: all(map(has_ended, children)))
    assert look(1).state == "interrupted"
    album.put(album.dest / ".unshade-tmp-0123/abandoned", b"half a photo")
    album.run()
    album.run(dest=album.root / "undisturbed")
    assert album.files() == album.files(album.root / "undisturbed")


def test_a_second_ledger_keeps_out_of_dest_until_the_first_run_has_died(album, slow_run):
    unshade("pause")
    other = {"UNSHADE_DATABASE_URL": f"sqlite:///{album.root}/other.sqlite"}
    assert "a job of another ledger" in unshade("run", *album.words(), env=other, code=2).stderr
    assert "no jobs" in unshade("status", env=other, code=2).stderr
    slow_run.kill()
    assert album.run(env=other)["done"] == len(album.files()) == 40


@pytest.mark.parametrize("side", ["source", "dest"])
@with_own_mounts
def test_an_unmounted_folder_stops_the_job_which_goes_on_once_it_is_back(album, side):
    point, disk, hurry = getattr(album, side), album.root / "disk", album.root / "hurry"
    disk.mkdir()
    mount(point, disk)
    album.add_many(12)
    faults = with_faults(FAULT_DELAY=1, FAULT_HURRY=hurry) | {"UNSHADE_LEASE_SECONDS": "1"}
    command = Command("run", album.root, "run", *album.words(), "--workers", 1, env=faults)
    try:
        command.start()
        until(lambda: any(album.dest.glob("*.jpg")))
        unmount(point)
        hurry.touch()
        assert command.wait() == 3
    finally:
        command.kill()
    assert "is it mounted" in command.log.read_text()
    assert look().counts["done"] + look().pending == 12
    assert "mount it" in unshade("run", *album.words(), code=3).stderr
    assert not any(point.iterdir())
    mount(point, disk)
    assert "12 done" in unshade("resume").stdout
    assert len(album.files()) == 12


def test_compiling_is_not_on_a_photos_clock(album, monkeypatch):
    album.add("a.jpg")
    on_the_clock = []

    def note():
        with ledger.read() as db:
            on_the_clock.append(db.scalar(select(schema.batches.c.photo_id)) is not None)

    numba.extending.overload(note)(lambda: note() or (lambda: None))

    def render(*arguments, render=files.render, **options):
        numba.njit(lambda: note())()
        note()
        return render(*arguments, **options)

    monkeypatch.setattr(files, "render", render)
    request = Request(
        sources=(str(album.source),), dest=str(album.dest), recipe=str(album.recipe), masks=str(album.masks)
    )
    with closing(Ledger(settings.database_url())) as ledger:
        job = control.start(ledger, preflight.prepare(request, ledger))
        Lifecycle(ledger, None).step()
        with ledger.write() as db:
            [batch] = batches.offer(db, [(job.id, "fused", 1)])
        assert Processor(ledger, "worker").process(batch.id) == 1
    assert (on_the_clock[0], on_the_clock[-1]) == (False, True)


def test_a_run_can_be_paused_resumed_and_cancelled_from_another_shell(slow_run):
    unshade("pause")
    until(lambda: not any(row for row in unshade("results", "--state", "active").stdout.splitlines()[1:]))
    paused = look()
    assert (paused.state, slow_run.running) == ("paused", True)
    unshade("resume")
    until(lambda: look().pending < paused.pending)
    unshade("cancel")
    assert slow_run.wait() == 1
    assert look().state == "cancelled"


def test_photos_that_kill_or_exhaust_their_process_fail_alone_after_three_attempts(album):
    album.add("a.jpg", "c.jpg", "e.jpg")
    album.add("b.jpg", ending=b"!kill")
    album.add("d.jpg", ending=b"!memory")
    album.run("--copy-others", env=with_faults(), code=1)
    rows = album.results()
    assert [rows[f"{name}.jpg"]["attempts"] for name in "abcde"] == [1, 3, 1, 3, 1]
    assert [rows[f"{name}.jpg"]["state"] for name in "abcde"] == ["done", "failed", "done", "failed", "done"]
    assert "killed its process" in rows["b.jpg"]["error"]
    assert "memory" in rows["d.jpg"]["error"]
    assert album.files()["b.jpg"].endswith(b"!kill")


def test_a_photo_that_hangs_is_ended_at_the_time_limit(album):
    album.add("a.jpg", ending=b"!hang")
    assert "time limit of 1 s" in album.run("--time-limit", 1, env=with_faults(), code=1)["problems"][0]["error"]


def test_a_full_disk_stops_the_job_without_failing_a_photo_and_the_job_resumes(album, background):
    album.add_many(40)
    full = album.root / "full"
    command = background("run", *album.words(), "--workers", 1, env=SLOW | with_faults(FAULT_FULL=full))
    until(lambda: any(album.dest.glob("*.jpg")))
    full.touch()
    assert command.wait() == 1
    assert "the disk is full" in command.log.read_text()
    assert look().counts["failed"] == 0
    assert "40 done" in unshade("resume").stdout
    assert len(album.files()) == 40


def test_a_terminal_gets_a_bar_and_a_pipe_gets_plain_lines(album):
    album.add("a.jpg")
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        subprocess.run([UNSHADE, "run", *album.words()], stderr=theirs, check=True)
        os.close(theirs)
        assert b"%|" in terminal.read(1 << 16)
    piped = unshade("run", *album.words()).stderr
    assert "job 2: " in piped
    assert "%|" not in piped
