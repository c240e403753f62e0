"""Tells a date that follows the clock from one that is data: a check-in, a due date, a birthday.

All writers share a date that follows the clock, so it is one hot key. Dates that are data are as
spread at any moment as they are in the sample.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache

from thermodynamo.check.sampling.times import PERIOD_SECONDS, Stamp, find_time, start_s
from thermodynamo.items.values import Item

_MOST_ITEMS = 1024
_LONGEST_TEXT = 200
_FEWEST_DATES = 4  # Fewer are crowded keys whatever they mean.
_AHEAD_S = 2 * PERIOD_SECONDS["day"]  # No time zone or wrong clock is further ahead.
_SOME_AHEAD = 0.02
_SPREAD, _NEARLY_ALL = 0.1, 0.75

# English words in the name of an attribute, or before the date in its value.
_WRITING = re.compile(r"creat|insert|written|timestamp|ingest|logged|placed|ordered|booked|today")
_DATA = re.compile(
    r"birth|\bdob\b|\bborn|\bdue|deadline|check ?(in|out)|arriv|depart|\bstay|\bnight|appointm"
    r"|schedul|renew|anniversar|matur|travel|flight"
)

_Times = dict[int, float]  # Unix time, by the number of a kept item.


class Calendar:
    """The short texts and numbers of some items, taken evenly from the whole sample."""

    def __init__(self, now_s: float) -> None:
        self._future_s = now_s + _AHEAD_S
        self._kept: list[dict[str, str]] = []
        self._seen, self._stride = 0, 1
        self._stamps = cache(self._find_stamps)
        self.current_share = cache(self._current_share)

    def add(self, item: Item) -> None:
        if self._seen % self._stride == 0:
            texts = ((name, value.get("S") or value.get("N")) for name, value in item.items())
            self._kept.append({n: text for n, text in texts if text and len(text) < _LONGEST_TEXT})
            if len(self._kept) > _MOST_ITEMS:
                self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._seen += 1

    def _current_share(self, attribute: str) -> float:
        """The share of one moment's writes that have the same date there. 0 if dates are spread."""
        stamps = self._stamps().get(attribute, {})
        dates = {n: start_s(stamp) for n, stamp in stamps.items()}
        if len(set(dates.values())) < _FEWEST_DATES:
            return 1
        periods = [PERIOD_SECONDS[each.period] for each in stamps.values() if each.period]
        is_coarse = len(periods) > len(stamps) / 2
        period_s = min(periods) if is_coarse else PERIOD_SECONDS["day"]
        clocks = self._clocks(attribute)
        in_step = max((_in_step(dates, each, period_s) for each in clocks.values()), default=0)
        if in_step > _SPREAD:
            return 1 if in_step >= _NEARLY_ALL else in_step
        # An exact time ahead, such as a TTL, is usually the time of writing plus a constant.
        if is_coarse and self._is_ahead(dates):
            return 0
        name = _words(f"{attribute} {next(iter(stamps.values())).before}")
        if _WRITING.search(name):
            return 1
        is_data = _DATA.search(name) or any(_WRITING.search(_words(each)) for each in clocks)
        return 0 if is_data else 1

    def _find_stamps(self) -> dict[str, dict[int, Stamp]]:
        found: dict[str, dict[int, Stamp]] = defaultdict(dict)
        for number, texts in enumerate(self._kept):
            for name, text in texts.items():
                if stamp := find_time(text):
                    found[name][number] = stamp
        return found

    def _clocks(self, attribute: str) -> dict[str, _Times]:
        """The other attributes that may say when those items were written, to the second."""
        own = self._stamps()[attribute]
        clocks = {
            name: {n: start_s(stamp) for n, stamp in stamps.items() if n in own}
            for name, stamps in self._stamps().items()
            if name != attribute and len(own.keys() & stamps.keys()) > len(own) / 2
            if _WRITING.search(_words(name)) or not all(e.period for e in stamps.values())
            if not _DATA.search(_words(name))
        }
        return {name: each for name, each in clocks.items() if not self._is_ahead(each)} or clocks

    def _is_ahead(self, times: _Times) -> bool:
        return sum(each > self._future_s for each in times.values()) > _SOME_AHEAD * len(times)


def _in_step(dates: _Times, clock: _Times, period_s: int) -> float:
    """The largest share of items whose date is the same time after their clock, to one period."""
    leads = sorted(dates[n] - written for n, written in clock.items())
    most = max(bisect_left(leads, lead + period_s) - n for n, lead in enumerate(leads))
    return (most - 1) / max(1, len(leads) - 1)


def _words(name: str) -> str:
    return re.sub(r"[^A-Za-z]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
