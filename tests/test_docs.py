"""Follows the manual on photos with rendered shadows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from PIL import Image

from tests.support import demo
from tests.support.commands import UNSHADE, Worker
from unshade_orchestrator.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "unshade/models").glob("*.md"))]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    for name, (photo, _) in demo.samples().items():
        Image.fromarray(photo).save(tmp_path / "photos" / name, quality=92)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(UNSHADE).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith(("unshade", "echo"))]


def follow(lines):
    assert lines
    for line in lines:
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("name", ["folder", "review", "mapping", "documents", "recipes", "cli"])
def test_a_guides_commands_run(name, desk, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{desk}/ledger.sqlite")
    for recipe in blocks(f"docs/{name}.md", "toml"):
        Path("gentle.toml").write_text(recipe)
    follow(commands(f"docs/{name}.md"))


def test_the_cluster_guide_and_the_readme_run(desk, cluster_env, s3_server):
    s3_server.new_bucket("photos")
    worker = Worker("worker", desk)
    worker.start()
    try:
        follow(commands("docs/cluster.md") + commands("README.md"))
    finally:
        worker.kill()
    assert len(list((desk / "clean").iterdir())) == len(demo.samples())
    assert "wall.jpg" in (desk / "report.html").read_text()


def test_the_python_examples_run(desk, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{desk}/ledger.sqlite")
    subprocess.run([sys.executable, "-c", "\n".join(blocks("docs/python.md", "python"))], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_help_has_an_example():
    waiting = [("unshade", main)]
    while waiting:
        name, command = waiting.pop()
        context = click.Context(command, info_name=name)
        assert "Example" in command.get_help(context), name
        if isinstance(command, click.Group):
            waiting += [
                (f"{name} {each}", command.get_command(context, each)) for each in command.list_commands(context)
            ]
