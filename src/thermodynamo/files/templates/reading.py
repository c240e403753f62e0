"""The state that is kept while one template is read."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import mistake, quoted, read_at_most
from thermodynamo.files.templates.values import FileLine, Unknown, UnresolvedError
from thermodynamo.quantities.sizes import format_size

TOTAL_BYTES = 8 * 1024**2
DEPTH = 64
STACK_DEPTH = 16  # Of nested stacks, and of Terraform's modules.
VALUES = 1_000_000
TABLES = 2500
_CHARACTERS_PER_VALUE = 64
_ZIP = b"PK\x03\x04"
_ARCHIVE = "This is an archive. If it is Terraform's plan, give what `terraform show -json` prints."


class TemplateReading:
    """One template's `--var` values, notes, resolved references, and use of the size limits."""

    def __init__(
        self, path: Path, overrides: Mapping[str, str], on_input: Callable[[Path], None]
    ) -> None:
        self.place = FileLine(path, 1)
        self.notes: list[str] = []  # On the template as a whole.
        self.gaps: list[str] = []  # Notes too, of scaling or indexes that had to be left out.
        self.advice = ""  # Another way to give the template, for when a value can't be resolved.
        self.included: set[Path] = set()  # Files that are part of it, such as nested stacks.
        self._overrides, self._on_input = overrides, on_input
        self.used: set[str] = set()
        self._bytes = self._values = 0
        self._settled: dict[Hashable, Any] = {}

    def text_of(self, path: Path) -> str:
        self._on_input(path)
        data = read_at_most(path, TOTAL_BYTES - self._bytes + 1)
        self._bytes += len(data)
        if self._bytes > TOTAL_BYTES:
            limit = format_size(TOTAL_BYTES)
            raise mistake(path, 1, f"A template, with the files it uses, may be at most {limit}.")
        if data.startswith(_ZIP):
            raise mistake(path, 1, _ARCHIVE)
        try:
            return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise mistake(path, line, "This is not UTF-8 text. Save it as UTF-8.") from None

    def is_near(self, path: Path) -> bool:
        """Whether a path is in or below the template's folder. Files elsewhere may be secrets."""
        return path.resolve().is_relative_to(self.place.path.parent.resolve())

    def may_include(self, path: Path) -> bool:
        try:
            return self.is_near(path) and path.is_file()
        except (OSError, ValueError, RuntimeError):
            return False

    def all_notes(self) -> list[str]:
        return self.notes + self.gaps + ([self.advice] if self.advice and self.gaps else [])

    def advised(self, error: ThermodynamoError) -> ThermodynamoError:
        return ThermodynamoError(f"{error} {self.advice}") if self.advice else error

    def override(self, *names: str) -> str | None:
        self.used.update(names)
        return next((self._overrides[name] for name in names if name in self._overrides), None)

    def spend(self, value: Any = None) -> None:
        """Counts a value towards the limit on expansion, so references can't multiply for ever."""
        pending = [value]
        while pending:
            each = pending.pop()
            self._values += 1 + (len(each) // _CHARACTERS_PER_VALUE if isinstance(each, str) else 0)
            if self._values > VALUES:
                raise self.place.mistake(f"A template may expand to at most {VALUES:,} values.")
            if isinstance(each, dict | list):
                pending += each.values() if isinstance(each, dict) else each

    def once(self, scope: object, name: str, resolve: Callable[[], Any]) -> Any:
        """Resolves a named value once and caches it. A circular reference gives an Unknown."""
        key = (scope, name)
        if key not in self._settled:
            self._settled[key] = Unknown(f"{quoted(name)} depends on itself")
            self._settled[key] = resolve()
        self.spend(self._settled[key])
        return self._settled[key]


@contextmanager
def unless_unknown(notes: list[str], instead: str = "It is left out.") -> Iterator[None]:
    """If the block needs a value that can't be resolved, abandons it and adds a note."""
    try:
        yield
    except UnresolvedError as error:
        notes.append(f"{error.cause} {instead}")
