"""Makes users' text safe to print to a terminal."""


def printable(text: str) -> str:
    """Escapes the characters that a terminal might act on or hide, such as ESC and newlines."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
