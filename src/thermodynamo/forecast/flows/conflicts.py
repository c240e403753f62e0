"""How many writes find their item held by a transaction, and so fail."""

from collections.abc import Sequence
from math import expm1, log1p

from thermodynamo.capacity.description import TableDescription
from thermodynamo.forecast.workload.expiry import WriteCounts
from thermodynamo.forecast.workload.key_groups import key_groups
from thermodynamo.forecast.workload.scenario import Source

_ROUNDS = 12


class Conflicts:
    def __init__(self, table: TableDescription, sources: Sequence[Source], hold_us: int) -> None:
        self._hold_us = hold_us
        writers = [each for each in sources if each.can_conflict]
        writers = writers if hold_us and any(each.holds_items for each in writers) else []
        groups = key_groups(table.key_names(), [each.values for each in writers])
        self._sizes = [each.size for each in groups]
        self._items = {each.name: each.request_items or 1 for each in writers}
        self._holders = [each.name for each in writers if each.holds_items]
        # By source and group: the chance that a request has any one of the group's keys.
        self._touches = {
            source.name: [_any_of(g.shares[n] / g.size, self._items[source.name]) for g in groups]
            for n, source in enumerate(writers)
        }

    def shares(self, counts: WriteCounts, span_us: int) -> dict[str, float]:
        """Of each source's requests, those that conflict, if it sends so many items in a span.

        A key is like a telephone line: a transaction that finds it busy is lost, and holds nothing.
        """
        if not self._holders:
            return {}
        # How many of each source's transactions begin in the time for which one holds its items.
        begun = {
            n: counts.get(n, 0) / self._items[n] * self._hold_us / span_us for n in self._holders
        }
        free = dict.fromkeys(self._touches, 1.0)  # The chance that one of its items is not held.
        for _ in range(_ROUNDS):
            busy = dict.fromkeys(free, 0.0)
            passing = {n: begun[n] * free[n] ** (self._items[n] - 1) for n in begun}
            for group, size in enumerate(self._sizes):
                loads = {n: each * self._touches[n][group] for n, each in passing.items()}
                held = {n: each / (1 + _seen_by(n, loads, begun)) for n, each in loads.items()}
                for name, touches in self._touches.items():
                    chance = min(1.0, _seen_by(name, held, begun))
                    busy[name] += size * touches[group] * chance / self._items[name]
            free = {name: (free[name] + 1 - busy[name]) / 2 for name in free}
        return {name: 1 - chance ** self._items[name] for name, chance in free.items()}


def _any_of(chance: float, draws: int) -> float:
    return -expm1(draws * log1p(-chance)) if chance < 1 else 1.0


def _seen_by(source: str, amounts: dict[str, float], begun: dict[str, float]) -> float:
    """The amounts' sum. A source's requests come evenly, so it meets fewer of its own."""
    own = begun.get(source, 0.0)
    met = own / 2 if own < 1 else 1 - 1 / (2 * own)
    return sum(amounts.values()) - amounts.get(source, 0.0) * (1 - met)
