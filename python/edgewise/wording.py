"""Counts, durations and users' text, as people read them."""

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))} | {9: " ", 10: " "}


def printable(text: str) -> str:
    """A user's text on one line, with nothing that a terminal would obey."""
    return text if text.isprintable() else text.strip().translate(_CONTROLS)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """At most three digits below a minute, and never an exponent."""
    if seconds <= 0:
        return "0 s"
    if seconds < 1e-6:
        return "<0.001 ms"
    if seconds < 0.0995:
        return f"{seconds * 1000:.2g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    if seconds == float("inf"):
        return "for ever"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{minutes // 60:,} h {minutes % 60} min"
