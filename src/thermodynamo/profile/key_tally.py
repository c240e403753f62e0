"""The values that an access pattern gave to one key attribute, in fixed memory."""

from thermodynamo.check.sampling.sketches import Heaviest
from thermodynamo.items.definitions import ScalarType

HELD_VALUES = 128


class KeyTally:
    """Of the values that share one template."""

    __slots__ = ("_heaviest", "_last", "changes", "kind", "rises", "units", "uses")

    def __init__(self, kind: ScalarType) -> None:
        self.kind = kind
        self.uses, self.units = 0, 0.0
        # How often a value differed from the one before it, and how often it sorted after that.
        self.changes = self.rises = 0
        self._heaviest: Heaviest[str] = Heaviest(HELD_VALUES)
        self._last = b""

    def add(self, text: str, encoded: bytes, units: float) -> None:
        self.uses += 1
        self.units += units
        self._heaviest.add(text, units, 0, 0)
        if encoded != self._last:
            if self._last:
                self.changes += 1
                self.rises += encoded > self._last
            self._last = encoded

    @property
    def is_complete(self) -> bool:
        """Whether `shares` has every value."""
        return not self._heaviest.has_dropped

    def shares(self) -> dict[str, float]:
        """Each value's share of the units, the largest first."""
        return {text: each.write_units / self.units for text, each in self._heaviest.ranked()}
