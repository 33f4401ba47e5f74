"""The installer's choices. The package managers here are scripts that note their arguments."""

import pytest

from deploy import install, programs
from deploy.install import Need
from deploy.programs import DeployError

SERVER = Need("some-server", "conda-server", "debian-server")
BROWSER = Need("some-browser", None, "debian-browser")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Adds a program to an empty PATH. Running it creates the programs in `makes`."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "is_root", lambda: True)
    monkeypatch.setattr(programs, "PREFIX", tmp_path / "prefix")
    (tmp_path / "env").symlink_to("/usr/bin/env")
    (tmp_path / "calls").touch()

    def add(name, makes=()):
        links = "".join(f"/bin/ln -sf /bin/sh {tmp_path / made}\n" for made in makes)
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n{links}')
        (tmp_path / name).chmod(0o755)

    return add


def calls(folder):
    return [(line.split()[0], line.split()[-1]) for line in (folder / "calls").read_text().splitlines()]


def test_conda_forge_comes_first_and_a_second_call_does_nothing(machine, tmp_path):
    machine("micromamba", makes=[SERVER.program])
    machine("apt-get", makes=[BROWSER.program])
    for _ in range(2):
        install.install([SERVER, BROWSER])
    assert calls(tmp_path) == [("micromamba", "conda-server"), ("apt-get", "update"), ("apt-get", "debian-browser")]


def test_debian_steps_in_when_conda_forge_gives_nothing(machine, tmp_path):
    machine("micromamba")
    machine("apt-get", makes=[SERVER.program])
    install.install([SERVER])
    assert calls(tmp_path)[-1] == ("apt-get", "debian-server")


def test_what_cannot_be_installed_is_named_with_the_ways_to_get_it(machine):
    with pytest.raises(DeployError, match=r"some-server: install micromamba .* `apt-get install debian-server`"):
        install.install([SERVER])
