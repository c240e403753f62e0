"""What a recording's keys are taken to be in production, where there is far more traffic.

A counter stays one key, but three test users stand for many. A recording cannot prove which is
which, so each guess has a reason that is shown, and the user can correct it.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE
from thermodynamo.check.sampling.crowds import least_share
from thermodynamo.check.sampling.times import are_real, find_time
from thermodynamo.items.definitions import ScalarType
from thermodynamo.patterns.templates import FEW_WORDS, described, is_literal, labels_of, spelled
from thermodynamo.profile.key_tally import HELD_VALUES, KeyTally
from thermodynamo.profile.pattern import Pattern
from thermodynamo.quantities.numbers import counted

Growth = Literal["fixed", "many", "rising", "dated"]
CONSTANT = "it is a constant"  # The reason for a key that is only labels.

# Words for things of which an application has more as it is used more.
_MANY_WORDS = frozenset(
    """account author buyer cart client company cust customer device email member order org
    organization owner patient person player seller sensor session student team tenant user
    username""".split()  # noqa: SIM905
)
_NO_MEANING = frozenset({"id", "key", "name", "no", "number", "pk", "sk"})
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PLAIN_WORDS = re.compile(r"[A-Za-z_ -]+")
_TELLING_USES = 20
_FEW_VALUES = 8
_CROWD_VALUES = 50  # With so many, the recording is taken to show which of them are popular.
_POPULAR_SHARE, _POPULAR_TIMES = 0.02, 5
_IN_ORDER = 0.85
_SURE = 3  # Standard deviations.


class KeyAssumption(Struct, frozen=True, kw_only=True):
    """What one pattern's values of one template stand for."""

    attribute: str
    kind: ScalarType
    template: str  # As it is shown. For a key that is always the same, that key.
    growth: Growth
    reason: str
    weight: float  # Its share of what the pattern does with the attribute.
    shares: dict[str, float]  # The values that keep their share at any scale.
    recorded: dict[str, float]  # The commonest values in the recording, with their shares.
    count: int | None = None  # How many equally busy values the user said there are.

    def spelled(self, text: str | None = None) -> str:
        """Its template, or one of its values, as it would stand in an expression."""
        return spelled(self.kind, self.template if text is None else text)

    def corrected(self, given: str | int) -> "KeyAssumption":
        """As `--keys` says: many, fixed, rising, or a number of values."""
        told = replace(self, reason="--keys says so", shares={})
        if given == "many":
            return replace(told, growth="many")
        if given == "rising":
            return replace(told, growth="rising")
        if isinstance(given, int):
            return replace(told, growth="fixed", shares={self.template: 1 / given}, count=given)
        return replace(told, growth="fixed", shares=self.recorded)


def assume(
    pattern: Pattern, attribute: str, template: str, only_value: str | None
) -> KeyAssumption:
    """`only_value` is the template's one value in the whole recording, if it has no other."""
    tallies = pattern.keys[attribute]
    tally = tallies[template]
    recorded = tally.shares()
    dated = _without_dates(recorded, tally)
    is_fixed, reason = _judge(pattern, attribute, template, dated or recorded, only_value)
    growth: Growth = "fixed" if is_fixed else "many"
    shares = _evened(dated or recorded, tally) if is_fixed else _popular(recorded, tally)
    if is_fixed and dated:
        growth, reason = "dated", "its date is the same for every call at one time"
    elif (
        not is_fixed and _writes_sort_key(pattern, attribute) and (order := _order(recorded, tally))
    ):
        growth, reason, shares = "rising", order, {}
    is_constant = growth == "fixed" and len(recorded) == 1
    return KeyAssumption(
        attribute=attribute,
        kind=tally.kind,
        template=next(iter(recorded)) if is_constant else described(template, list(recorded)),
        growth=growth,
        reason=reason,
        weight=tally.units / sum(each.units for each in tallies.values()),
        shares=shares,
        recorded=recorded,
    )


def named_items(
    partition: KeyAssumption, sort: KeyAssumption, others: Collection[str]
) -> KeyAssumption:
    """`sort`, fixed if it names the few items of one partition key, as `invoice` in `COUNTER` does.

    `others` are the values that all patterns gave to its template under that partition key.
    """
    if sort.growth != "many" or partition.growth != "fixed" or len(partition.recorded) > 1:
        return sort
    labels = [_last_word(each) for each in labels_of(partition.template)]
    words = [*labels, *map(_last_word, (sort.attribute, *labels_of(sort.template)))]
    if any(each.removesuffix("s") in _MANY_WORDS for each in words):
        return sort
    most = _FEW_VALUES if FEW_WORDS.intersection(labels) else 1
    if len(others) > most or not all(map(_PLAIN_WORDS.fullmatch, others)):
        return sort
    return replace(
        sort,
        template=next(iter(sort.recorded)) if len(sort.recorded) == 1 else sort.template,
        growth="fixed",
        reason=f"it names an item of the one key {partition.spelled()}",
        shares=sort.recorded,
    )


def _judge(
    pattern: Pattern, attribute: str, template: str, values: dict[str, float], only: str | None
) -> tuple[bool, str]:
    """Whether production has just these values, and why that is thought."""
    tally, texts = pattern.keys[attribute][template], list(values)
    name, labels = _last_word(attribute), list(map(_last_word, labels_of(template)))
    few = next((each for each in (*labels, name) if each in FEW_WORDS), None)
    # `STATS#USER#1` is a user's, but `COUNTER#daily` in `order_id` is no order.
    nouns = [] if name in FEW_WORDS else labels if few else [*labels, name]
    many = next((each for each in nouns if each in _MANY_WORDS), None)
    if is_literal(template) and (few or name not in _MANY_WORDS):
        return True, CONSTANT
    if not tally.is_complete:
        return False, f"it had over {HELD_VALUES} values"
    if re.search("<uuid>|<ulid>|<email>", template):
        return False, "it holds an id"
    if all(stamp and not stamp.period for stamp in map(find_time, texts)):
        return False, "it holds a time"
    if many:
        return False, f"it names {'an' if many[0] in 'aeio' else 'a'} {many}"
    if few:
        return True, f"the word {few} suggests a fixed set"
    in_table = attribute in pattern.table.key_names()
    if not in_table and len(texts) <= _FEW_VALUES and all(map(_PLAIN_WORDS.fullmatch, texts)):
        return True, "an index key of a few plain words suggests a fixed set"
    if len(texts) == 1:
        is_word = not re.search("[0-9]", texts[0])
        if tally.uses >= _TELLING_USES or (is_word and (only or "<date>" in texts[0])):
            return True, "every call had this value"
        return False, "its one value looks like an example"
    return False, f"it had {counted(len(texts), 'value')}"


def _last_word(name: str) -> str:
    words = [each.lower() for each in _WORDS.findall(name) if each.lower() not in _NO_MEANING]
    return words[-1] if words else ""


def _writes_sort_key(pattern: Pattern, attribute: str) -> bool:
    table = pattern.table
    sort_keys = (name for each in (None, *table.indexes) for name in table.key_names(each)[1:])
    return pattern.access == WRITE and attribute in sort_keys


def _without_dates(values: dict[str, float], tally: KeyTally) -> dict[str, float] | None:
    """The values with `<date>` for the day, hour or minute in them, if that follows the clock."""
    masked: Counter[str] = Counter()
    dates = set()
    for text, share in values.items():
        stamp = find_time(text)
        if stamp is None or not stamp.period:
            return None
        masked[f"{stamp.before}<date>{stamp.after}"] += share  # type: ignore[assignment]
        dates.add(stamp.match[0])
    # Dates that keep coming back, such as birthdays, are not today's.
    comes_back = len(masked) == 1 and tally.changes > 2 * len(dates) and len(dates) > _FEW_VALUES
    return None if comes_back else dict(masked.most_common())


def _evened(shares: dict[str, float], tally: KeyTally) -> dict[str, float]:
    """Equal shares, if these differ by no more than chance, as those of random shards do."""
    most, even = max(shares.values()), 1 / len(shares)
    is_even = least_share(round(most * tally.uses), tally.uses, _SURE) <= even
    return dict.fromkeys(shares, even) if is_even and tally.uses >= _TELLING_USES else shares


def _popular(shares: dict[str, float], tally: KeyTally) -> dict[str, float]:
    if tally.is_complete and len(shares) < _CROWD_VALUES:
        return {}
    least = max(_POPULAR_SHARE, _TELLING_USES / tally.uses)
    if tally.is_complete:
        least = max(least, _POPULAR_TIMES / len(shares))
    return {text: share for text, share in shares.items() if share >= least}


def _order(values: dict[str, float], tally: KeyTally) -> str | None:
    """Why a sort key is taken only to rise, or only to fall."""
    rising = tally.rises / (tally.changes or 1)
    in_order, is_telling = max(rising, 1 - rising) >= _IN_ORDER, tally.changes >= _TELLING_USES
    stamps = [stamp for text in values if (stamp := find_time(text))]
    if 2 * len(stamps) > len(values) and are_real(stamps, list(values)):
        is_random = is_telling and abs(rising - 0.5) < _IN_ORDER - 0.75
        return None if is_random else "it holds a time"
    # Values that are taken in turn mostly rise too, but they come back.
    is_new = not tally.is_complete or 2 * len(values) > tally.changes
    return "its values came in order" if in_order and is_telling and is_new else None
