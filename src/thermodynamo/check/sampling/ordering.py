"""Whether the sort keys under a partition key only rise, so that no split can share them out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from thermodynamo.check.sampling.calendar import Calendar
from thermodynamo.check.sampling.profile import Profile, SampledKey
from thermodynamo.check.sampling.times import times_of_writing

_COUNTER = re.compile(r"(.*[^0-9]|)([0-9]{1,38})", re.DOTALL)
_LEAST_ROWS = 3
_LEAST_IN_ORDER = 30  # So many come in order by chance once in 90,000 times.
_NEARLY_ALL = 0.95
_WIDEST_COUNTER = 2  # A counter's range, over the items that it numbers.


class Front(NamedTuple):
    """The end of a range of sort keys, where all the new ones in that range arrive."""

    share: float  # Of the partition key's writes.
    evidence: str


def is_grouped(profile: Profile) -> bool:
    """Whether each partition key's items come together, as they do from a Scan or an export."""
    return profile.runs <= profile.distinct.count / _NEARLY_ALL


def find_front(
    rows: Sequence[SampledKey], profile: Profile, table: Profile, calendar: Calendar
) -> Front | None:
    """`rows` are some of one partition key's, in the order of their file."""
    if not profile.key.sort or len(rows) < _LEAST_ROWS:
        return None
    texts = ["#".join(row.sort) for row in rows]
    # `ORDER#2026-01-01` and `REFUND#2026-01-01` rise apart, and a split can come between them.
    if (timed := len(times_of_writing(texts))) >= _LEAST_ROWS:
        if share := min(calendar.current_share(each.name) for each in profile.key.sort):
            return Front(share * timed / len(texts), "is a time")
    elif _is_counter(texts, profile):
        return Front(1, "is a counter")
    # DynamoDB gives one key's items back sorted, so that order says nothing of their arrival.
    if table.key.sort == profile.key.sort and is_grouped(table):
        return None
    if is_grouped(profile) and not all(map(_COUNTER.fullmatch, texts)):
        return None
    return Front(1, "comes in order in the sample") if _is_in_order(rows) else None


def _is_counter(texts: Sequence[str], profile: Profile) -> bool:
    matches = [match for text in texts if (match := _COUNTER.fullmatch(text))]
    if len(matches) < len(texts) or len({match[1] for match in matches}) > 1:
        return False
    numbers, items = [int(match[2]) for match in matches], profile.total.items
    span = max(numbers) - min(numbers) + 1
    return span <= _WIDEST_COUNTER * items and profile.distinct_sorts.count >= _NEARLY_ALL * items


def _is_in_order(rows: Sequence[SampledKey]) -> bool:
    if len(rows) < _LEAST_IN_ORDER:
        return False
    sorts, third = [row.key.row[len(row.key.collection) :] for row in rows], len(rows) // 3
    first, last = sorts[:third], sorts[-third:]
    return max(first) < min(last) or min(first) > max(last)
