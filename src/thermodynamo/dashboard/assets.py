"""The dashboard's static files, and the headers to serve them with."""

from functools import cache
from pathlib import Path

_PAGE = Path(__file__).with_name("page")
UPLOT = _PAGE / "uplot"  # The chart library, which the simulator's report uses too.
_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
}
# The page shows users' keys and has buttons that change things. So it runs only its own files,
# can turn no text into markup, and cannot be put in another page's frame.
HEADERS = (
    b"Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    b"img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"
    b"X-Frame-Options: DENY\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-cache\r\n"
)


def find(steps: list[str]) -> tuple[bytes, bytes] | None:
    """The content and content type of the file at a URL's path, given as its segments."""
    match steps:
        case [""]:
            return _files()["index.html"]
        case ["_thermo", "page", *names]:
            return _files().get("/".join(names))
    return None


@cache
def _files() -> dict[str, tuple[bytes, bytes]]:
    return {
        path.relative_to(_PAGE).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in _PAGE.rglob("*")
        if path.suffix in _TYPES
    }
