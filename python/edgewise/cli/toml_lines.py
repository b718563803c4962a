"""Writes lines for the settings file."""

_WIDTH = 100


def toml_text(text: str) -> str:
    escaped = (each if each.isprintable() and each not in '"\\' else _escape(each) for each in text)
    return f'"{"".join(escaped)}"'


def toml_list(key: str, texts: list[str]) -> list[str]:
    """One line if that is short, and else a line for each text."""
    quoted = [toml_text(text) for text in texts]
    line = f"{key} = [{', '.join(quoted)}]"
    return [line] if len(line) <= _WIDTH else [f"{key} = [", *(f"  {text}," for text in quoted), "]"]


def _escape(character: str) -> str:
    return f"\\{character}" if character in '"\\' else f"\\U{ord(character):08X}"
