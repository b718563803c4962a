"""An npm registry on loopback that has every package, so that an installation needs no network."""

import base64
import contextlib
import functools
import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

# `latest` is below every member's version, since pnpm prefers the registry's package where that is higher.
LATEST = "0.0.1"
VERSIONS = [LATEST, "1.0.0", "2.0.0-alpha", "7.0.0"]


def manifest(name, version):
    """`wraps-NAME` needs `NAME`. Other packages need nothing."""
    needs = {name.removeprefix("wraps-"): "^1.0.0"} if name.startswith("wraps-") else {}
    return {"name": name, "version": version, "dependencies": needs}


@functools.cache
def tarball(name, version):
    content = json.dumps(manifest(name, version)).encode()
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(content)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)


def listing(address, name):
    versions = {}
    for version in VERSIONS:
        digest = base64.b64encode(hashlib.sha512(tarball(name, version)).digest()).decode()
        file = f"{address}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        versions[version] = {**manifest(name, version), "dist": {"tarball": file, "integrity": f"sha512-{digest}"}}
    times = dict.fromkeys(["created", "modified", *VERSIONS], "2020-01-01T00:00:00.000Z")
    return {"name": name, "dist-tags": {"latest": LATEST}, "versions": versions, "time": times}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, file = unquote(self.path[1:]).partition("/-/")
        if file:
            body = tarball(name, next(version for version in VERSIONS if file.endswith(f"-{version}.tgz")))
        else:
            body = json.dumps(listing(f"http://{self.headers['Host']}", name)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/octet-stream" if file else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving():
    """Gives the registry's address."""
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
