"""Seconds and durations as the scheduler's whole microseconds."""

from . import _kernel
from .errors import UsageError

_LATEST = 2**63


def microseconds(duration: float | str, name: str) -> int:
    """`name` says what the duration is, for the error."""
    try:
        seconds = _kernel.parse_duration(duration) if isinstance(duration, str) else duration
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None
    if not seconds >= 0:
        raise UsageError(f"{name} is in seconds from 0 up, not {duration!r}")
    return round(min(seconds * 1e6, _LATEST))
