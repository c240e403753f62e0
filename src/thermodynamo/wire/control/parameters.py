"""Reads the query string of a control call."""

from urllib.parse import parse_qsl

from thermodynamo.errors import ThermodynamoError


def parameters(path: bytes, *names: str) -> list[str | None]:
    """The value of each name, or None if it is not given. Any other name is an error."""
    given = dict(parse_qsl(path.partition(b"?")[2].decode("latin-1")))
    values = [given.pop(name, None) for name in names]
    if given:
        unknown = next(iter(given))[:100]
        raise ThermodynamoError(f"This call takes {', '.join(names)}, not {unknown!r}.")
    return values
