"""Requests and replies on a connection that Dask has made, but outside its event loops.

Passing through both loops would cost an empty function several times what all the rest does.
"""

from __future__ import annotations

import socket
from collections.abc import Callable
from typing import Any

# Seconds between two looks at whether to go on waiting.
LOOK = 0.25


class Wire:
    """Each method raises `ConnectionError` if the peer has gone, or once `gives_up` says so."""

    def __init__(self, comm: Any) -> None:
        """Takes over a plain TCP connection, which must have nothing under way."""
        self._socket: socket.socket = comm.stream.socket.dup()
        comm.abort()
        self._socket.settimeout(LOOK)

    @staticmethod
    def suits(address: str) -> bool:
        """A socket with TLS can't change hands."""
        return address.startswith("tcp://")

    def send(self, message: bytes, gives_up: Callable[[], bool]) -> None:
        self._move(self._socket.send, memoryview(len(message).to_bytes(8) + message), gives_up)

    def receive(self, gives_up: Callable[[], bool]) -> bytearray:
        self._move(self._socket.recv_into, memoryview(size := bytearray(8)), gives_up)
        self._move(self._socket.recv_into, memoryview(message := bytearray(int.from_bytes(size))), gives_up)
        return message

    def _move(self, move: Callable[[memoryview], int], rest: memoryview, gives_up: Callable[[], bool]) -> None:
        while rest:
            try:
                if not (count := move(rest)):
                    raise ConnectionResetError("the connection is closed")
                rest = rest[count:]
            except TimeoutError as error:
                # With a number, it is the system that has given up.
                if error.errno is not None or gives_up():
                    raise ConnectionAbortedError("there is no answer") from None

    def close(self) -> None:
        self._socket.close()
