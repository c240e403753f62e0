"""Describes a sample's key attributes as a scenario's `values`."""

from collections import Counter
from copy import deepcopy

from thermodynamo.capacity.access import READ, WRITE
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.crowds import texts_of
from thermodynamo.check.design import Part
from thermodynamo.check.limits import Limit
from thermodynamo.check.times import PERIOD_SECONDS
from thermodynamo.items.definitions import KeySchema
from thermodynamo.items.values import Item

_MOST_NAMED = 40
_MOST_OTHERS = 100  # Each then has too small a share to fill a partition.


def key_names(key: KeySchema) -> list[str]:
    """A scenario's keys have one attribute for each part, so several are joined."""
    return ["+".join(each.name for each in part) for part in (key.partition, key.sort) if part]


class Values:
    def __init__(self, it: Assessment) -> None:
        self._it = it
        self._written: dict[str, object] = {}
        # Where an attribute is in several keys, the tightest limit has the last word.
        for limit in sorted(it.writes, key=lambda each: -each.key_rate):
            self._written |= self._describe(limit)

    def written(self, parts: list[Part]) -> dict[str, object]:
        names = (name for part in parts for name in key_names(part.key))
        # Copies, or YAML would write them as anchors.
        return {name: deepcopy(self._written.get(name, "unique")) for name in names}

    def read(self) -> dict[str, object]:
        own = self._it.own(READ)
        return dict.fromkeys(key_names(own.part.key), "unique") | self._describe(own)

    def _describe(self, limit: Limit) -> dict[str, object]:
        """Only the attributes that matter to a limit."""
        crowds, worst = limit.crowds.keys, limit.worst
        if not crowds:
            return {}
        partition, *sort = key_names(limit.part.key)
        profile = self._it.sample.profiles[limit.part.index_name]
        shares = {_text(each.key): each.share for each in crowds[:_MOST_NAMED]}
        distinct = profile.distinct.count
        described: dict[str, object] = {}
        if sort and worst and len(worst.key) > len(limit.part.key.partition):
            counts = Counter("+".join(row.sort) for row in profile.rows.in_order())
            common = {text: n / counts.total() for text, n in counts.most_common(_MOST_NAMED)}
            described[sort[0]] = _weights(common, len(counts))
        elif sort and worst and (worst.period or worst.obstacle == "increasing-sort-key"):
            # All of a scenario's sort keys rise or none do, so a key keeps only what is stuck.
            stuck = {_text(each.key): each.share for each in limit.crowds.stuck}
            shares = {text: stuck[text] for text in shares if text in stuck}
            described[sort[0]], distinct = "increasing", len(shares) + _MOST_OTHERS
        return described | {partition: self._runs(limit) or _weights(shares, distinct)}

    def _runs(self, limit: Limit) -> dict[str, int] | None:
        top = limit.crowds.keys[0]
        if not top.period or top.share < 1:
            return None
        return {"runs": max(1, round(PERIOD_SECONDS[top.period] * self._it.targets[WRITE].rate))}


def _text(key: Item) -> str:
    return "+".join(texts_of(key))


def _weights(shares: dict[str, float], distinct: int) -> object:
    rest = round(1 - sum(shares.values()), 4)
    others = max(1, min(_MOST_OTHERS, distinct - len(shares))) if rest > 0 else 0
    shares = {f"other-{n + 1}": rest / others for n in range(others)} | shares
    ranked = sorted(shares.items(), key=lambda each: -each[1])
    return {"weights": {_name(text): round(100 * share, 3) for text, share in ranked}}


def _name(text: str) -> str:
    """A scenario's names are visible text, with no space around them."""
    return text if text.isprintable() and text == text.strip() else ascii(text)
