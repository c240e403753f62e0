"""Users' text, as a terminal should show it."""


def printable(text: str) -> str:
    """Spells out whatever a terminal might act on or hide, such as escapes and newlines."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
