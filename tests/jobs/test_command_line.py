"""What every command owes its user, and the defaults that it works out."""

import subprocess
import sys

import click
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from tests.support.commands import UNSHADE
from unshade import process, recipe
from unshade.errors import RecipeError
from unshade_orchestrator.cli import main
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.runners import capacity


@pytest.mark.parametrize("command", ["", *main.list_commands(click.Context(main))])
def test_every_help_has_an_example(command):
    result = CliRunner().invoke(main, [*command.split(), "--help"])
    assert result.exit_code == 0
    assert "Example" in result.output


@pytest.mark.parametrize("command", ["--help", "status"])
def test_help_and_status_import_no_image_library(album, command):
    album.run()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", UNSHADE, command], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "cv2", "PIL", "numba", "onnxruntime", "celery", "boto3", "alembic"}


def test_an_upgrade_that_changes_a_preset_does_not_count_as_other_options(monkeypatch):
    def signature(**options):
        request = Request(sources=("in",), dest="out", **options)
        return request.signature(request.resolve_recipe())

    before = signature(), signature(strength=0.5)
    monkeypatch.setitem(recipe.PRESETS, "default", recipe.PRESETS["guo"].replace(working_pixels=50_000))
    assert (signature(), signature(strength=0.5)) == before
    assert len({*before, signature(format="png"), signature(stages="detect"), signature(preset="guo")}) == 5
    assert len({before[0], signature(allow_loss=True), signature(glare_strength=0)}) == 3


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16),
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ("0::/", {"memory.max": str(2 << 30)}, 3),
        ("0::/", {"memory.max": str(100 << 20)}, 1),
        (
            "3:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": str(3 << 30)}, 5),
    ],
)
def test_the_default_workers_fit_the_container(tmp_path, monkeypatch, membership, files, expected):
    plenty = psutil.virtual_memory()._replace(available=64 << 30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: plenty)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(16), raising=False)
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert capacity.default_workers(tmp_path) == expected


def test_without_pymaxflow_guo_alone_is_refused_and_told_how_to_get_it(album, monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)
    album.add("a.jpg")
    refused = CliRunner().invoke(main, ["run", str(album.source), str(album.dest), "--preset", "guo"])
    assert (refused.exit_code, album.dest.exists()) == (2, False)
    assert "pip install pymaxflow" in refused.stderr
    picture = np.full((48, 64, 3), 128, np.uint8)
    with pytest.raises(RecipeError, match="pip install pymaxflow"):
        process(picture, recipe.Recipe.preset("guo"))
    process(picture, recipe.Recipe.preset("guo").only(["matte", "relight"]), mask=np.zeros((48, 64), bool))
