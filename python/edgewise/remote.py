"""Carries the objects of a remote cache, with obstore. The kernel packs, signs and checks them."""

from __future__ import annotations

import atexit
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from . import _kernel
from .errors import UsageError

if TYPE_CHECKING:
    from .profile import Profile

_CREDENTIALS = (
    "EDGEWISE_REMOTE_KEY",
    "EDGEWISE_REMOTE_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_CLIENT_SECRET",
    "AZURE_STORAGE_SAS_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_STORAGE_TOKEN",
    "GOOGLE_BEARER_TOKEN",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
)
# A shorter one occurs in any file by chance.
_SHORTEST_CREDENTIAL = 8
_CHUNK = 1 << 20
_STATUS = re.compile(r"status code: (\d{3}[ A-Za-z]*)")

atexit.register(_kernel.end_remote_calls)


def remote_address(profile: Profile) -> str:
    """Empty if there is no remote."""
    address = os.environ.get("EDGEWISE_REMOTE", profile.remote or "")
    if problem := _kernel.remote_problem(address):
        raise UsageError(f"EDGEWISE_REMOTE {problem[0]}: {problem[1]}")
    return address


def signing_key() -> bytes | None:
    return os.fsencode(os.environ.get("EDGEWISE_REMOTE_KEY", "").strip()) or None


def open_remote(profile: Profile) -> _kernel.Remote | None:
    """Nothing is imported or asked until a lookup needs it."""
    address = remote_address(profile)
    if not address:
        return None
    values = (os.environ.get(name, "").strip() for name in _CREDENTIALS)
    credentials = _kernel.Secrets([value for value in values if len(value) >= _SHORTEST_CREDENTIAL])
    transport: str | ObjectStore
    if address.startswith("file://"):
        from urllib.parse import unquote

        transport = unquote(address.removeprefix("file://"))
    else:
        transport = ObjectStore(address)
    return _kernel.Remote(transport, writes=profile.remote_write, signing_key=signing_key(), credentials=credentials)


def _reason(error: Exception) -> str:
    """One line of obstore's message, which may go on with a page that the server sent."""
    text = str(error)
    if status := _STATUS.search(text):
        code = re.search(r"<Code>(\w+)</Code>", text)
        return f"it answered {status[1]}" + (f" ({code[1]})" if code else "")
    causes = re.findall(r'message: "([^"\n]+)"', text)
    return ": ".join([text.partition("\n")[0].rpartition(" - ")[2][:200], *causes[-1:]])


@contextmanager
def _as_os_errors() -> Iterator[None]:
    from obstore.exceptions import BaseError, PermissionDeniedError

    try:
        yield
    except FileNotFoundError as error:
        # A mistyped bucket would pass for an empty one.
        is_bucket = re.search("NoSuchBucket|ContainerNotFound", str(error))
        raise (OSError if is_bucket else FileNotFoundError)(_reason(error)) from None
    except PermissionDeniedError as error:
        raise PermissionError(_reason(error)) from None
    except BaseError as error:
        raise OSError(_reason(error)) from None


class ObjectStore:
    """The kernel calls it from many threads, and itself bounds the time that a run waits for it."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._token = os.environ.get("EDGEWISE_REMOTE_TOKEN", "").strip()
        self._reader: Any = None
        self._writer: Any = None
        self._opening = threading.Lock()

    def _open(self, retry_seconds: int, **timeouts: str) -> Any:
        from datetime import timedelta

        from obstore import store

        # An address or an endpoint is plain HTTP only if the user has written it so.
        client: Any = {"allow_http": True, "connect_timeout": "3s", "timeout": "5m", **timeouts}
        backoff = {"init_backoff": timedelta(seconds=0.05), "max_backoff": timedelta(seconds=0.5), "base": 3}
        retries: Any = {"max_retries": 4, "retry_timeout": timedelta(seconds=retry_seconds), "backoff": backoff}
        if not self._address.startswith("http"):
            return store.from_url(self._address, client_options=client, retry_config=retries)
        if self._token:
            client["default_headers"] = {"Authorization": f"Bearer {self._token}"}
        return store.HTTPStore(self._address.rstrip("/"), client_options=client, retry_config=retries)

    def connect(self) -> None:
        try:
            with _as_os_errors():
                self._reader = self._open(5, read_timeout="3s")
        except ModuleNotFoundError as error:
            raise OSError(f"it needs `{error.name}`: run `pip install obstore`") from None

    def get(self, name: str) -> tuple[int, Iterator[bytes]]:
        def chunks() -> Iterator[bytes]:
            with _as_os_errors():
                yield from result.stream(_CHUNK)

        with _as_os_errors():
            result = self._reader.get(name)
        return result.meta["size"], chunks()

    def put(self, name: str, content: bytes) -> None:
        from obstore.exceptions import BaseError

        with _as_os_errors():
            # The reader's time-out would also count the time that a body takes to send.
            with self._opening:
                self._writer = self._writer or self._open(20)
            try:
                self._writer.put(name, content, use_multipart=False)
            except BaseError as error:
                if not _STATUS.search(str(error)):
                    raise
                # A server that takes no PUT, no large body or no more data may still be read.
                raise PermissionError(_reason(error)) from None
