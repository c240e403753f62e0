"""The values that a scenario's attributes take: how likely each is, and drawing one."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from math import exp, log
from random import Random

from thermodynamo.forecast.workload.scenario import ValueSpec, Weights, Zipf
from thermodynamo.items import key_bytes

TEXT_BYTES = 16
NAMELESS = key_bytes.encode("S", "\0")  # Stands for any partition key too rare to be named.
_MOST_NAMED = 2048  # Any rarer value is too rare to heat a partition by itself.


def random_text(fraction: float) -> str:
    """Sorts as the fraction does."""
    return f"{int(fraction * 2**64):016x}"


def text_at(time_us: int) -> str:
    """Sorts as the time does."""
    return f"{time_us:016x}"


def numbered(attribute: str, number: int) -> str:
    return f"{attribute}-{number}"


class Pool:
    """The values of an attribute that can repeat: the commonest by name, and the rest together."""

    def __init__(self, attribute: str, spec: Zipf | Weights) -> None:
        self._attribute = attribute
        self._spec = spec
        if isinstance(spec, Weights):
            self.named = list(spec.shares[:_MOST_NAMED])
            self.count = len(spec.shares)
        else:
            count = min(spec.count, _MOST_NAMED)
            weights = [rank**-spec.exponent for rank in range(1, count + 1)]
            total = sum(weights) + _integral(spec.exponent, count + 0.5, spec.count + 0.5)
            self.named = [(numbered(attribute, n), w / total) for n, w in enumerate(weights, 1)]
            self.count = spec.count
        self.rest = max(0.0, 1 - sum(share for _, share in self.named))
        drawn = spec.shares if isinstance(spec, Weights) else self.named
        self._texts = [text for text, _ in drawn]
        self._below = list(accumulate(share for _, share in drawn))

    def draw(self, random: Random) -> str:
        position = bisect_right(self._below, random.random())
        named = len(self._texts)
        if position < named or named == self.count or isinstance(self._spec, Weights):
            return self._texts[min(position, named - 1)]
        low, high, power = named + 0.5, self.count + 0.5, 1 - self._spec.exponent
        part = random.random()
        if abs(power) < 1e-9:
            rank = low * exp(part * log(high / low))
        else:
            rank = (low**power + part * (high**power - low**power)) ** (1 / power)
        return numbered(self._attribute, min(round(rank), self.count))

    def bands(self) -> list[tuple[float, float]]:
        """Groups of values that are about as likely as each other: how many, and their share."""
        bands, start = [], 0
        while start < len(self.named):
            group = self.named[start : 2 * start + 1]
            bands.append((float(len(group)), sum(share for _, share in group)))
            start += len(group)
        exponent = self._spec.exponent if isinstance(self._spec, Zipf) else 0.0
        whole = _integral(exponent, start + 0.5, self.count + 0.5)
        while start < self.count and whole:
            stop = min(self.count, 4 * start) if exponent else self.count
            bands.append(
                (stop - start, self.rest * _integral(exponent, start + 0.5, stop + 0.5) / whole)
            )
            start = stop
        return [(count, share) for count, share in bands if share]


def _integral(exponent: float, low: float, high: float) -> float:
    """Of a Zipf weight, which far from the first ranks is as good as their sum."""
    power = 1 - exponent
    return log(high / low) if abs(power) < 1e-9 else float(high**power - low**power) / power


@lru_cache(maxsize=256)
def pool_of(attribute: str, spec: ValueSpec) -> Pool | None:
    """None if its values never come back."""
    return Pool(attribute, spec) if isinstance(spec, Zipf | Weights) else None
