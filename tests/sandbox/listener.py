"""A small HTTP server on loopback, with keep-alive and no Nagle delay."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import BinaryIO


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # names in lower case
    body: bytes


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Listener:
    """Serves `handle` on a free port. An answer of `None` drops the connection."""

    def __init__(
        self, handle: Callable[[Request], Response | None], tls: ssl.SSLContext | None = None
    ) -> None:
        self._handle = handle
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=256)
        if tls:
            self._socket = tls.wrap_socket(self._socket, True, do_handshake_on_connect=False)
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (request := _read(stream)) and (response := self._handle(request)):
                connection.sendall(_encode(response))


def _read(stream: BinaryIO) -> Request | None:
    start = stream.readline().decode("latin-1").split()
    if not start:
        return None
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    if len(body) < length:
        return None
    if headers.pop("transfer-encoding", None) == "chunked":
        while size := int(stream.readline().split(b";")[0].strip() or b"0", 16):
            body += stream.read(size + 2)[:-2]
        while stream.readline().strip():
            pass
    return Request(start[0], start[1], headers, body)


def _encode(response: Response) -> bytes:
    headers = {name.lower(): value for name, value in response.headers.items()}
    headers["content-length"] = str(len(response.body))
    lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + response.body
