"""Serves the page on loopback, to whoever holds this launch's token."""

from __future__ import annotations

import os
import secrets
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Self
from urllib.parse import parse_qs

from ..errors import EdgewiseError, UsageError
from ..plan import Plan
from .overrides import read_overrides
from .page import compact, page_of
from .what_if import Planner, WhatIf

LARGEST_QUESTION = 32 * 1024 * 1024
_ADDRESS = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class View:
    """The report's page with what-if controls, served on loopback from now until `close`.

    `source` is a plan, or a function that makes one from values for the graph's parameters. With `execute`, `call`
    nodes that are no `effect` really run for each answer, and given such a function, the parameters become controls.
    `config` holds the profiles on offer, if not the settings beside the graph. Port 0 is any free port.
    """

    def __init__(
        self,
        source: Plan | Planner,
        *,
        execute: bool = False,
        fail_fast: bool = False,
        deadline: float | str | None = None,
        config: str | os.PathLike[str] | None = None,
        title: str | None = None,
        port: int = 0,
    ) -> None:
        if not 0 <= port <= 65535:
            raise UsageError(f"a port is from 0 to 65535, not {port}")
        settings = None if config is None else os.fspath(config)
        what_if = WhatIf(source, execute=execute, fail_fast=fail_fast, deadline=deadline, config=settings, title=title)
        try:
            self._server = _Server(port, what_if)
        except OSError as error:
            raise OSError(error.errno, error.strerror, f"{_ADDRESS}:{port}") from None
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        """The page's address, with the token."""
        return f"http://{_ADDRESS}:{self._server.port}/?token={self._server.token}"

    def wait(self) -> None:
        """Returns once another thread has closed the view. Ctrl-C ends the wait too."""
        # A signal that arrives just before a wait, or in another thread, does not end it. So the waits are short.
        while self._thread.is_alive():
            self._thread.join(0.1)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<View on port {self._server.port}>"


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int, what_if: WhatIf) -> None:
        super().__init__((_ADDRESS, port), _Handler)
        self.port = self.server_address[1]
        self.token = secrets.token_urlsafe(24)
        self.what_if = what_if
        # One answer at a time, so that the user's functions never run beside themselves.
        self.lock = threading.Lock()
        # Browsers leave out the default port.
        suffix = "" if self.port == 80 else f":{self.port}"
        self.hosts = (_ADDRESS + suffix, "localhost" + suffix)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser that has stopped listening is no fault.
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        what_if = self.server.what_if

        def page() -> str:
            data = what_if.answer({})
            return page_of(what_if.mask.data(data), what_if.mask.data(what_if.form()))

        if self._admits(path == "/", parse_qs(query).get("token", [""])[0]):
            self._answer("text/html", page)

    def do_POST(self) -> None:
        if not self._admits(self.path == "/simulate", self.headers.get("X-Edgewise-Token", "")):
            return
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > LARGEST_QUESTION:
            self._refuse(HTTPStatus.BAD_REQUEST, f"a question states its length, of up to {LARGEST_QUESTION:,} bytes")
            return
        body = self.rfile.read(int(length))
        what_if = self.server.what_if

        def answer() -> str:
            data = what_if.answer(read_overrides(body, what_if.mask.original))
            return compact(what_if.mask.data(data))

        self._answer("application/json", answer)

    def _admits(self, is_known: bool, token: str) -> bool:
        """The check of `Host` stops DNS rebinding, and that of `Origin` stops requests from other sites."""
        host = self.headers.get("Host", "")
        if host not in self.server.hosts:
            self._refuse(HTTPStatus.FORBIDDEN, f"this view answers only as {' or '.join(self.server.hosts)}")
        elif self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            self._refuse(HTTPStatus.FORBIDDEN, "this view answers only its own page")
        elif not secrets.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            self._refuse(HTTPStatus.FORBIDDEN, "the token is missing or old: open the address that `view` printed")
        elif not is_known:
            self._refuse(HTTPStatus.NOT_FOUND, "there is nothing at this address")
        else:
            return True
        return False

    def _answer(self, media_type: str, make: Callable[[], str]) -> None:
        try:
            with self.server.lock:
                text = make()
        except (EdgewiseError, OSError) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, self.server.what_if.mask.text(str(error)))
        else:
            self._send(HTTPStatus.OK, media_type, text)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        if self.command == "POST":
            self._send(status, "application/json", compact({"error": message}))
        else:
            self._send(status, "text/plain", message + "\n")

    def _send(self, status: HTTPStatus, media_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        own = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in {**_HEADERS, **own}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The library prints nothing, and a request's line holds the token."""
