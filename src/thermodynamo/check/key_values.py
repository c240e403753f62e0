"""Describes a sample's key attributes as a scenario's `values`."""

from collections import Counter
from collections.abc import Sequence

from thermodynamo.check.limits import DesignLimit
from thermodynamo.check.sampling.crowds import texts_of
from thermodynamo.check.sampling.times import PERIOD_SECONDS
from thermodynamo.forecast.workload.scenario import Increasing, Runs, ValueSpec, Weights
from thermodynamo.items.values import Item

_MOST_NAMED = 40
_MOST_OTHERS = 100  # Each then has too small a share to fill a partition.


def crowded_values(limits: Sequence[DesignLimit], rate: float) -> dict[str, ValueSpec]:
    """The attributes that matter to some limits. If one is in several keys, the tightest wins."""
    loosest_first = sorted(limits, key=lambda each: -each.key_rate)
    return {name: spec for each in loosest_first for name, spec in _values(each, rate).items()}


def _values(limit: DesignLimit, rate: float) -> dict[str, ValueSpec]:
    crowds, worst, profile = limit.crowds.keys, limit.worst, limit.crowds.profile
    if not crowds:
        return {}
    partition, *sort = limit.table.key_names(limit.index)
    shares = {_text(each.key): each.share for each in crowds[:_MOST_NAMED]}
    distinct = profile.distinct.count
    values: dict[str, ValueSpec] = {}
    if sort and worst and len(worst.key) > len(limit.key.partition):
        counts = Counter("+".join(row.sort) for row in profile.rows.in_order())
        common = {text: n / counts.total() for text, n in counts.most_common(_MOST_NAMED)}
        values[sort[0]] = value_weights(common, len(counts))
    elif sort and worst and (worst.period or worst.obstacle == "increasing-sort-key"):
        # All of a scenario's sort keys rise or none do, so a key keeps only what is stuck.
        stuck = {_text(each.key): each.share for each in limit.crowds.stuck}
        shares = {text: stuck[text] for text in shares if text in stuck}
        values[sort[0]], distinct = Increasing(), len(shares) + _MOST_OTHERS
    if crowds[0].period and crowds[0].share == 1:
        return values | {partition: Runs(max(1, round(PERIOD_SECONDS[crowds[0].period] * rate)))}
    return values | {partition: value_weights(shares, distinct)}


def _text(key: Item) -> str:
    return "+".join(texts_of(key))


def value_weights(shares: dict[str, float], distinct: int) -> Weights:
    """These values with their shares, and what is left spread over the rest of `distinct`."""
    rest = round(1 - sum(shares.values()), 4)
    others = max(1, min(_MOST_OTHERS, distinct - len(shares))) if rest > 0 else 0
    shares = {f"other-{n + 1}": rest / others for n in range(others)} | shares
    total, ranked = sum(shares.values()), sorted(shares.items(), key=lambda each: -each[1])
    return Weights(tuple((_name(text), share / total) for text, share in ranked if share))


def _name(text: str) -> str:
    """A scenario's names are visible text, with no space around them."""
    return text if text.isprintable() and text == text.strip() else ascii(text)
