"""Opens the data files that a scenario names, such as CSVs of rates."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.csv_rows import HEAD_LINES, CsvRow, read_rows, splittings
from thermodynamo.files.mistakes import mistake, quoted
from thermodynamo.files.text_file import open_text
from thermodynamo.files.yaml_fields import YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.sizes import format_size


def no_such_file(node: YamlNode) -> ThermodynamoError:
    where = "" if Path(node.text()).is_absolute() else " in the scenario's folder"
    return node.mistake(f"There is no file {quoted(node.text())}{where}.")


def named_path(node: YamlNode) -> Path:
    """The path that a YAML value names, from the scenario's folder. It must exist."""
    path, name = node.path.parent / node.text("a file's name"), quoted(node.text())
    try:
        if not (path.is_file() or path.is_dir()):
            raise no_such_file(node)
        if path.stat().st_size > limits.DATA_FILE_BYTES:
            raise node.mistake(
                f"{name} is over the limit of {format_size(limits.DATA_FILE_BYTES)}."
            )
    except OSError as error:
        raise node.mistake(f"Cannot read {name}: {error.strerror}.") from None
    node.origin.on_input(path)
    return path


class DataFile:
    """A CSV file of measurements."""

    def __init__(self, node: YamlNode) -> None:
        self.path = named_path(node)

    def mistake(self, line: int, cause: str) -> ThermodynamoError:
        return mistake(self.path, line, cause)

    def delimiter(self, fits: Callable[[list[str]], bool]) -> str:
        """The first delimiter to split an early line into cells that `fits` accepts, or a comma."""
        with open_text(self.path) as file:
            head = list(islice(file.lines(), HEAD_LINES))
        return next((delimiter for delimiter, row in splittings(head) if fits(row.cells)), ",")

    def rows(self, delimiter: str) -> Iterator[CsvRow]:
        with open_text(self.path) as file:
            yield from read_rows(self.path, file.lines(), delimiter, padded=True)
