"""A child process that can be stopped, killed and started again, with its data and its log in one folder."""

import json
import os
import random
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import psutil

from deploy.programs import DeployError

HOST = "127.0.0.1"
_PATIENCE = 180
_UNDRAWN_PORTS = iter(random.SystemRandom().sample(range(15_000, 32_000), 5000))


class Service:
    stop_signal = signal.SIGTERM
    stop_seconds = _PATIENCE

    def __init__(self, name: str, folder: Path, command: Sequence[object] = (), env: Mapping[str, str] = {}) -> None:
        self.name, self.folder, self.log = name, folder.resolve(), folder.resolve() / f"{name}.log"
        self.command, self.env = command, env
        self.process: subprocess.Popen[bytes] | None = None
        self.folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        """Start it unless it runs, and return once it answers."""
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not self._answers():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise DeployError(f"{self.name} did not start. {self._last_words()}")
            time.sleep(0.1)

    def launch(self) -> None:
        """Start it unless it runs, without waiting."""
        if self.running:
            return
        self._prepare()
        with self.log.open("ab") as log:
            # In its own session, Ctrl-C does not reach it, so that whoever started it can stop things in order.
            self.process = subprocess.Popen(
                [str(word) for word in self.command],
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options(),
            )

    def stop(self) -> None:
        """Shut it down cleanly. Its data and ports are kept for the next start."""
        if self.process is None:
            return
        try:
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(self.stop_seconds)
        finally:
            self.kill()

    def kill(self) -> None:
        """End it and all its children at once, as a crash would."""
        if self.process is None:
            return
        if self.running:
            root = psutil.Process(self.process.pid)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def _last_words(self) -> str:
        return "\n".join([f"{self.log} ends:", *self.log.read_text(errors="replace").splitlines()[-15:]])

    def _prepare(self) -> None:
        """Runs before each start."""

    def _process_options(self) -> dict[str, Any]:
        return {}

    def _answers(self) -> bool:
        return True


class Server(Service):
    """A service on loopback, whose ports and password are drawn once and kept in its folder."""

    def __init__(self, name: str, folder: Path, port_count: int = 1) -> None:
        super().__init__(name, folder)
        kept = self.folder / f"{name}.json"
        if not kept.exists():
            write_private(kept, json.dumps({"ports": free_ports(port_count), "password": secrets.token_hex(16)}))
        settings = json.loads(kept.read_text())
        self.ports: list[int] = settings["ports"]
        self.port: int = self.ports[0]
        self.password: str = settings["password"]
        self.data = self.folder / name

    def _prepare(self) -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        if taken := [port for port in self.ports if not is_free(port)]:
            raise DeployError(f"port {taken[0]}, which {self.name} uses, is taken; is this cluster running already?")

    def _process_options(self) -> dict[str, Any]:
        return {"cwd": self.data}


def free_ports(count: int) -> list[int]:
    """They lie below the ports of outgoing connections, one of which could else take a stopped server's place."""
    return list(islice(filter(is_free, _UNDRAWN_PORTS), count))


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)
