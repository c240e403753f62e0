"""One series of measured rates, whichever kind of file it came from."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.yaml_fields import Fields

_SAYS_RATE = re.compile(r"\b(rate|[rqt]ps|per sec(ond)?)\b|/ ?s(ec|econd)?\b")
_SAYS_SUM = re.compile(r"\b(sum|count|total)\b")
_SAYS_OTHER = re.compile(
    r"\b(average|avg|minimum|maximum|p[0-9]{2})\b|(per |/)(m|min|minute|h|hour)\b"
)
_EXPRESSION_ID = re.compile(r"e[0-9]+")


class RowTimes(NamedTuple):
    """When each row of a file was measured."""

    offsets_us: list[int]  # Since the earliest row, in the file's order.
    date_us: int | None = None  # Of the earliest row. None if the file has no certain dates.
    doubt: ThermodynamoError | None = None  # Why its dates are uncertain, if it has any.


class MeasuredRates(NamedTuple):
    times: RowTimes
    period_us: int  # How long each row lasts.
    per_s: list[float]


def words(names: Iterable[str]) -> str:
    return re.sub("[_-]", " ", " ".join(names)).casefold()


def other_statistic(names: list[str]) -> str | None:
    """The word, such as "average", by which a heading shows that it is neither sum nor rate."""
    match = _SAYS_OTHER.search(words(names))
    return match[0] if match else None


def are_sums(options: Fields, names: list[str], from_cloudwatch: bool) -> bool | None:
    """Whether values with these headings count a period's items. None if that is not clear."""
    if "values" in options:
        return options["values"].choice("kind of values", ("sum", "rate")) == "sum"
    if other_statistic(names):
        return None
    heading = words(names)
    says_rate, says_sum = bool(_SAYS_RATE.search(heading)), bool(_SAYS_SUM.search(heading))
    if not from_cloudwatch:
        return says_sum if says_rate != says_sum else None
    # Metric math is often a sum that is already divided by its period.
    computed = any(map(_EXPRESSION_ID.fullmatch, map(str.casefold, names)))
    return None if computed or says_rate else True


SAY_WHAT_VALUES_ARE = (
    "Add `values: sum` if each counts the items in its period, or `values: rate` if it is items a "
    "second."
)
