"""What the AWS CLI prints as JSON: replies that follow one another or are in a list, and times."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from thermodynamo.files.mistakes import mistake
from thermodynamo.forecast.workload import limits
from thermodynamo.quantities.durations import SECOND_US, date_us

_NOT_SPACE = re.compile(r"\S")


def json_values(path: Path, text: str) -> Iterator[tuple[int, list[Any]]]:
    """The position of each JSON value in a file's text, with the replies that it holds."""
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            cause = f"This is not valid JSON: {error.msg}. Save it with `--output json`."
            is_at_end = len(text) - error.pos < 40 or error.msg.startswith("Unterminated")
            if is_at_end and error.pos > start.start():
                cause = f"The JSON is cut off or damaged at its end: {error.msg}."
            raise mistake(path, error.lineno, cause) from None
        except (ValueError, RecursionError):
            cause = "This is not a reply from AWS: it nests too deeply, or a number is too long."
            raise mistake(path, text.count("\n", 0, start.start()) + 1, cause) from None
        yield start.start(), value if type(value) is list else [value]


def printed_time_us(time: Any) -> int | None:
    """The CLI prints ISO 8601, or with `cli_timestamp_format = wire`, Unix time."""
    try:
        time_us = date_us(datetime.fromisoformat(time)) if type(time) is str else time * SECOND_US
        return round(time_us) if 0 <= time_us <= limits.LATEST_START_US else None
    except (ValueError, TypeError):
        return None
