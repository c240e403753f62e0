"""Hides each write from eventually consistent reads, of its table and its indexes, for a moment.

Documented: such reads usually catch up within a second. The stored rows are always current, so this
does not depend on capacity. Writes show in the order that they were made.
"""

from weakref import WeakKeyDictionary

from thermodynamo.engine.harsh.dice import Behavior, Dice
from thermodynamo.engine.tables.stale_rows import StaleRows
from thermodynamo.engine.tables.table import GlobalIndex, Index, Table
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.store import Transaction


class HarshLag:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._views: WeakKeyDictionary[Table | Index, StaleRows] = WeakKeyDictionary()

    def before_write(self, txn: Transaction, owner: Table | Index, row: bytes, now_us: int) -> None:
        """Keeps the row that a write is about to replace."""
        behavior = _behavior_of(owner)
        if behavior in self._dice.behaviors:
            if owner not in self._views:
                self._views[owner] = StaleRows(owner.space, 0)
            lag_us = self._dice.below(behavior, SECOND_US)
            self._views[owner].note(row, txn.get(owner.space, row), now_us, lag_us)

    def view(
        self, owner: Table | Index, start: bytes, stop: bytes | None, now_us: int
    ) -> StaleRows | None:
        """The older rows that a read of this range gets, or None if it misses no write."""
        view = self._views.get(owner)
        if view is None or not view.hides_writes(start, stop, now_us):
            return None
        self._dice.met[_behavior_of(owner)] += 1
        return view

    def settle(self) -> None:
        """Shows all the writes made so far."""
        self._views.clear()


def _behavior_of(owner: Table | Index) -> Behavior:
    return Behavior.INDEX_LAG if isinstance(owner, GlobalIndex) else Behavior.STALE_READS
