"""Real servers for a remote cache, and a proxy that delays or breaks their answers. All listen on loopback."""

import asyncio
import os
import re
import shutil
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.waiting import free_port, until

PROGRAMS = Path(__file__).resolve().parents[2] / ".tools" / "bin"
WRITER = "token-of-a-writer"
READER = "token-of-a-reader"
ACCESS_KEY = "tester"
SECRET_KEY = "secret-of-the-tester"

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 512; }}
http {{
    access_log off;
    client_body_temp_path incoming;
    proxy_temp_path incoming;
    fastcgi_temp_path incoming;
    scgi_temp_path incoming;
    uwsgi_temp_path incoming;
    map "$request_method $http_authorization" $refusal {{
        "~^(GET|HEAD|PUT) Bearer {writer}$" 0;
        "~^(GET|HEAD) Bearer {reader}$" 0;
        "PUT Bearer {reader}" 403;
        default 401;
    }}
    server {{
        listen 127.0.0.1:{port};
        root data;
        dav_methods PUT;
        create_full_put_path on;
        client_max_body_size 32m;
        if ($refusal = 401) {{ return 401; }}
        if ($refusal = 403) {{ return 403; }}
    }}
}}
"""


def program(name):
    return shutil.which(name, path=os.pathsep.join([str(PROGRAMS), os.environ["PATH"]]))


def isolated_variables():
    """This process's variables, less all that could lead a client to a proxy or a cloud."""
    leads_away = re.compile(r"(AWS|AZURE|GOOGLE|EDGEWISE_REMOTE|RCLONE|TURBO).*|.*_PROXY", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if not leads_away.fullmatch(name)}


def http_variables(port, path="cache", token=WRITER):
    return {"EDGEWISE_REMOTE": f"http://127.0.0.1:{port}/{path}", "EDGEWISE_REMOTE_TOKEN": token}


def s3_variables(port, path="cache"):
    return {
        "EDGEWISE_REMOTE": f"s3://bucket/{path}",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    }


@contextmanager
def serving(command, port, folder, variables=None):
    def is_up():
        assert process.poll() is None, (folder / "server.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    env = {**isolated_variables(), **(variables or {})}
    with (
        open(folder / "server.log", "wb") as log,
        subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            until(is_up, "the server")
            yield port
        finally:
            process.kill()


def nginx(folder):
    """It keeps its objects in `folder / "data"`."""
    port = free_port()
    (folder / "data").mkdir(parents=True)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, writer=WRITER, reader=READER))
    return serving([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port, folder)


def s3(folder):
    """It keeps its one bucket in `folder / "data" / "bucket"`."""
    port = free_port()
    (folder / "data" / "bucket").mkdir(parents=True)
    options = ["--addr", f"127.0.0.1:{port}", "--auth-key", f"{ACCESS_KEY},{SECRET_KEY}", "--config", os.devnull]
    return serving([program("rclone"), "serve", "s3", *options, "data"], port, folder)


@dataclass
class Request:
    method: str
    name: str
    began: float
    answered: float = float("inf")
    # Of the answer.
    size: int = 0


class Proxy:
    """Holds each request back for `delay` seconds. `fault` is asked what else happens to it.

    It may give a status, `reset`, `cut` for half an answer, or `hang`.
    """

    def __init__(self, upstream, delay=0.0):
        self.delay = delay
        self.fault = lambda request: None
        self.requests = []
        self._upstream = upstream

    def __enter__(self):
        self._ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()])
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._ended.set)
        self._thread.join()

    @property
    def round_trips(self):
        """The longest series of requests of which each began after the one before was answered."""
        depths = []
        for request in self.requests:
            depths.append(
                (1 + max((depth for depth, end in depths if end <= request.began), default=0), request.answered)
            )
        return max(depths)[0]

    async def _serve(self):
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        server = await asyncio.start_server(self._carry, "127.0.0.1", 0, limit=1 << 20)
        self.port = server.sockets[0].getsockname()[1]
        self._ready.set()
        await self._ended.wait()
        server.close()

    async def _carry(self, client, to_client):
        server, to_server = await asyncio.open_connection("127.0.0.1", self._upstream, limit=1 << 20)
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while await self._exchange(client, to_client, server, to_server):
                    pass
        finally:
            to_server.close()
            to_client.close()

    async def _exchange(self, client, to_client, server, to_server):
        """Returns false to end the connection."""
        head, body = await _read_message(client)
        method, path, _ = head.decode().split(" ", 2)
        request = Request(method, path.rpartition("/")[2], time.monotonic())
        self.requests.append(request)
        fault = self.fault(request)
        await asyncio.sleep(3600 if fault == "hang" else self.delay)
        if fault == "reset":
            to_client.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        if isinstance(fault, int):
            head, body = b"HTTP/1.1 %d Fault\r\nContent-Length: 0\r\n\r\n" % fault, b""
        else:
            to_server.write(head + body)
            head, body = await _read_message(server, has_body=method != "HEAD")
        request.answered = time.monotonic()
        request.size = len(body)
        to_client.write(head + (body[: len(body) // 2] if fault == "cut" else body))
        await to_client.drain()
        return fault != "cut"


async def _read_message(stream, has_body=True):
    head = await stream.readuntil(b"\r\n\r\n")
    if has_body and b"transfer-encoding: chunked" in head.lower():
        body = b""
        while True:
            line = await stream.readline()
            body += line + await stream.readexactly(int(line, 16) + 2)
            if int(line, 16) == 0:
                return head, body
    length = re.search(rb"\r\ncontent-length: *(\d+)", head, re.IGNORECASE)
    return head, await stream.readexactly(int(length[1]) if length and has_body else 0)
