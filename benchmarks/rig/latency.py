"""Puts a distance between a client and a server on loopback."""

import queue
import socket
import socketserver
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from deploy.service import HOST


@contextmanager
def delayed(port: int, seconds: float) -> Iterator[int]:
    """A port that leads to `port`, with `seconds` added to every round trip."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((HOST, port)) as server:
                Thread(target=_pump, args=(server, self.request, 0), daemon=True).start()
                _pump(self.request, server, seconds)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as relay:
        relay.daemon_threads = True
        Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def _pump(source: socket.socket, sink: socket.socket, seconds: float) -> None:
    """Each piece is late by the same time, so the bandwidth stays."""
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while piece := source.recv(1 << 18):
                pieces.put((time.monotonic() + seconds, piece))
        pieces.put((0, b""))

    Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for due, piece in iter(pieces.get, (0, b"")):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)
