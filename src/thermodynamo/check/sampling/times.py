"""Recognises the time in a key's value. An export has no order, so only its values can tell."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

PERIOD_SECONDS = {"minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800, "month": 2_592_000}

_YEAR_S = 31_556_952
# Times that are older, or further apart, are births and the like rather than times of writing.
_YEARS = range(2000, 2100)
_LONGEST_YEARS = 15
_NEARLY_ALL = 0.95

_MONTH, _DAY, _HOUR = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])", "(?:[01][0-9]|2[0-3])"
_YEAR, _BARE_DAY = "(?:19|20)[0-9]{2}", "[0-3]?[0-9]"
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# It changes with the date, so it is part of it.
_WEEKDAY = "(?i:(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?,?[ ])"
_GAP = "(?:,?[ ]|[-/._#])?"
_TIME = re.compile(
    rf"""(?<![0-9A-Za-z])(?:
        (?P<uuid7>[0-9a-f]{{8}}-[0-9a-f]{{4}})-7[0-9a-f]{{3}}-[0-9a-f]{{4}}-[0-9a-f]{{12}}
      | (?P<ulid>0[0-3][0-9A-HJKMNP-TV-Z]{{8}})[0-9A-HJKMNP-TV-Z]{{16}}
      | (?!20[0-9]{{2}}{_MONTH}{_DAY}{_HOUR}(?![0-9.]))  # 2026030114 is an hour, not Unix time.
        (?P<epoch>[1-3][0-9]{{9}})(?P<fraction>(?:[0-9]{{3}}){{1,3}}|\.[0-9]+)?
      | (?P<bare_year>{_YEAR})[-/][1-9][-/]{_BARE_DAY}
      | (?P<year>{_YEAR})(?:
            (?P<week>-?W[0-5][0-9])
          | (?P<mark>[-/._#]?)(?P<month>{_MONTH})(?:(?P=mark)(?P<day>{_DAY})(?:
                (?:[T\ ]|(?P=mark))(?P<hour>{_HOUR})(?:[-:]?(?P<minute>[0-5][0-9])
                (?:[-:]?(?P<second>[0-5][0-9](?:[.,]?[0-9]{{1,9}})?))?)?
                (?:Z|[-+][01][0-9]:?[03]0)?
            )?)?
        )
      | (?P<first_year>{_YEAR}){_GAP}{_MONTH_NAME}(?P<last_day>{_GAP}{_BARE_DAY})?
      | {_WEEKDAY}?(?:
            {_BARE_DAY}[-/._]{_BARE_DAY}[-/._]
          | (?:{_BARE_DAY}{_GAP}{_MONTH_NAME}|{_MONTH_NAME}{_GAP}{_BARE_DAY}){_GAP}
          | (?P<lone_month>{_MONTH_NAME}){_GAP}
        )(?P<last_year>{_YEAR})
      | (?:{_BARE_DAY}/{_BARE_DAY}/|{_BARE_DAY}-{_MONTH_NAME}-)(?P<short_year>[0-9]{{2}})
    )(?![0-9A-Za-z])""",
    re.VERBOSE,
)
_UUID = re.compile(r"[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-6]")
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_CROCKFORD = str.maketrans("JKMNPQRSTVWXYZ", "IJKLMNOPQRSTUV")


class Stamp(NamedTuple):
    before: str
    after: str
    year: int
    period: str | None  # How long all writers share the value, if that is a minute or more.
    match: re.Match[str]


def find_time(text: str) -> Stamp | None:
    # The commonest key of all holds no time, and is the slowest to search for one.
    return None if _RANDOM_UUID.fullmatch(text) else _search_time(text)


@lru_cache(maxsize=1024)
def _search_time(text: str) -> Stamp | None:
    match = _TIME.search(text)
    if match is None or _UUID.match(text, match.start()):
        return None
    period = None
    if match["year"]:
        year, period = int(match["year"]), _written_period(match)
    elif written := match["last_year"] or match["bare_year"]:
        year, period = int(written), "month" if match["lone_month"] else "day"
    elif match["first_year"]:
        year, period = int(match["first_year"]), "day" if match["last_day"] else "month"
    elif match["short_year"]:
        year, period = 2000 + int(match["short_year"]), "day"
    else:
        seconds = _unix_s(match)
        if match["epoch"] and not float(match["fraction"] or 0):
            whole = (p for p in ("day", "hour", "minute") if not seconds % PERIOD_SECONDS[p])
            period = next(whole, None)
        year = 1970 + seconds // _YEAR_S
    return Stamp(text[: match.start()], text[match.end() :], year, period, match)


def _unix_s(match: re.Match[str]) -> int:
    if match["uuid7"]:
        return int(match["uuid7"].replace("-", ""), 16) // 1000
    if match["ulid"]:
        return int(match["ulid"].translate(_CROCKFORD), 32) // 1000
    return int(match["epoch"])


def start_s(stamp: Stamp) -> float:
    """Its Unix time, taken to be in UTC. Of `3/1/26`'s two readings, this is the earlier."""
    match, seconds = stamp.match, 0
    if match["uuid7"] or match["ulid"] or match["epoch"]:
        return _unix_s(match)
    if match["week"]:
        month, day = 1, 7 * int(match["week"][-2:]) - 6
    elif match["year"]:
        month, day = int(match["month"]), int(match["day"] or 1)
        seconds = 3600 * int(match["hour"] or 0) + 60 * int(match["minute"] or 0)
    else:
        text = match[0].lower()
        year = next(n for n in ("bare_year", "first_year", "last_year", "short_year") if match[n])
        rest = match.string[match.start() : match.start(year)] + match.string[match.end(year) :]
        numbers = [int(each) for each in re.findall("[0-9]+", rest[: len(text) - len(match[year])])]
        if named := [n for n, name in enumerate(_MONTH_NAMES, 1) if name in text]:
            month, day = named[0], numbers[0] if numbers else 1
        else:
            month, day = numbers if match["bare_year"] else sorted(numbers)
    days = (date(stamp.year, min(12, month or 1), 1) - date(1970, 1, 1)).days + day - 1
    return days * PERIOD_SECONDS["day"] + seconds


def _written_period(match: re.Match[str]) -> str | None:
    if match["second"] and match["second"].strip("0.,"):
        return None
    for period in ("minute", "hour", "day"):
        if int(match[period] or 0):
            return period
    return "week" if match["week"] else "month"


def times_of_writing(texts: Sequence[str]) -> list[Stamp]:
    """The times that follow the commonest prefix, if their items may have been written then."""
    stamps = [stamp for text in texts if (stamp := find_time(text))]
    if not stamps:
        return []
    ((prefix, _),) = Counter(stamp.before for stamp in stamps).most_common(1)
    alike = [stamp for stamp in stamps if stamp.before == prefix]
    return alike if are_real(alike, texts) else []


def are_real(stamps: Sequence[Stamp], texts: Sequence[str]) -> bool:
    """Whether times that were found in some texts could be those of writing."""
    # Some numbers look like times, but then others in the same place do not.
    prefixes = {stamp.before for stamp in stamps}
    lengths = set(map(len, prefixes))
    kin = sum(any(t[:n] in prefixes and t[n : n + 1].isdigit() for n in lengths) for t in texts)
    if len(stamps) < _NEARLY_ALL * kin:
        return False
    years = sorted(stamp.year for stamp in stamps)
    first, last = years[len(years) // 20], years[-1 - len(years) // 20]
    return first in _YEARS and last in _YEARS and last - first <= _LONGEST_YEARS
