"""Moments and lengths of time, as a report writes them."""

from datetime import UTC, datetime

from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.quantities.durations import SECOND_US, format_duration

_MOST_HOURS = 96


class Times:
    """Moments are dates in UTC if the scenario has any, and otherwise time since its start."""

    def __init__(self, outcome: Outcome) -> None:
        self.duration_s = outcome.played_us / SECOND_US
        self.start_s = outcome.scenario.start_us / SECOND_US if outcome.scenario.dated else None
        self.in_hours = self.duration_s <= _MOST_HOURS * 3600

    def length(self, seconds: float) -> str:
        """To the nearest second. A run of a few days is counted in hours throughout."""
        whole = round(seconds) or int(seconds > 0)
        hours, rest = divmod(whole, 3600)
        if not hours or not self.in_hours or hours > _MOST_HOURS:
            return format_duration(whole)
        return f"{hours}h{format_duration(rest) if rest else ''}"

    def at(self, seconds: float) -> str:
        """`3d9h4m`, or `Sun 15 Nov 11:00`."""
        if self.start_s is None:
            return self.length(round(seconds))
        date = self._date(seconds)
        return f"{date:%a} {date.day} {date:%b %H:%M}" + (f":{date:%S}" if date.second else "")

    def span(self, since_s: float, until_s: float) -> str:
        until = "the end" if until_s >= self.duration_s else self.at(until_s)
        if self.start_s is not None and until_s < self.duration_s:
            until = until.removeprefix(self.at(since_s).rpartition(" ")[0] + " ")  # The same day.
        return f"from {self.at(since_s)} to {until}"

    def _date(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(round((self.start_s or 0) + seconds), UTC)
