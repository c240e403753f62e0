"""A caller that makes one call after another, as an invocation or a load's worker does."""

from math import expm1, log, sqrt
from typing import NamedTuple

from thermodynamo.capacity.settings import Settings
from thermodynamo.forecast.flows.retries import waits_within
from thermodynamo.forecast.flows.solving import in_batch
from thermodynamo.forecast.workload.scenario import Source
from thermodynamo.forecast.workload.sdks import backoff_of
from thermodynamo.quantities.durations import SECOND_US

_ROUNDS = 10  # Callers that miss back off, and so miss less: this many rounds settle that.
_GRAIN = 100  # Speeds and counts that are within one part in this many have the same slowdown.


class Slowdown(NamedTuple):
    """What one throttled caller meets in a second."""

    throttled: float = 0  # Attempts, item by item.
    dropped: float = 0  # Unprocessed items that it does not resend.
    errors: float = 0  # Calls on which its SDK gives up.


class SerialCalls:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        batch: int,
        timeout_us: int | None = None,
        pause_us: int = 0,
    ) -> None:
        """`pause_us` is how long it waits after its SDK has given up."""
        backoff, latency_s = backoff_of(source), settings.client_latency_us / SECOND_US
        retries = len(waits_within(backoff, settings.client_latency_us, timeout_us))
        waits_s = [(0.0, 0.0), *map(backoff.wait_range_s, range(retries))]
        # The least and the most time before each attempt, since the one before it.
        self._gaps_s = [(low + latency_s, high + latency_s) for low, high in waits_s]
        self._gives_up = retries == backoff.attempts - 1  # Or else its time-out comes first.
        self._pause_s = pause_us / SECOND_US
        self._batch = batch
        self._resends = source.resends
        self._slowdowns: dict[tuple[int, int], Slowdown] = {}
        self.top_speed = batch / latency_s

    def passing(self, chance: float) -> float:
        """The share of its top speed that it keeps, given a lone item's chance of passing."""
        reached, attempts, took_s = 1.0, 0.0, 0.0
        for low, high in self._gaps_s:
            attempts += reached
            took_s += reached * (low + high) / 2
            reached *= 1 - chance
        took_s += reached * self._pause_s
        return attempts * in_batch(chance, self._batch) * self._batch / took_s / self.top_speed

    def slowdown(self, speed: float, callers: float) -> Slowdown:
        """If the table gives each of so many callers `speed` items a second."""
        if speed >= self.top_speed:
            return Slowdown()
        key = (round(log(speed or 1e-9) * _GRAIN), round(log(max(1, callers)) * _GRAIN))
        if key not in self._slowdowns:
            self._slowdowns[key] = self._slowdown(speed, self._misses(speed, max(1, callers)))
        return self._slowdowns[key]

    def _misses(self, speed: float, callers: float) -> list[float]:
        """Each attempt's chance that nothing passes. It finds what has come since anyone's last."""
        shared = speed * callers
        alone = [1 - _none_found(shared * low, shared * high) for low, high in self._gaps_s]
        hits, rivals = alone, 0.0  # The others' attempts, for each item that the table gives.
        for _ in range(_ROUNDS if callers > 1 and speed else 0):
            reached, attempts, took_s = 1.0, 0.0, 0.0
            for (low, high), could, hit in zip(self._gaps_s, alone, hits, strict=True):
                attempts += reached * could
                took_s += reached * (low + high) / 2
                reached *= 1 - hit
            now = (callers - 1) * attempts / (took_s + reached * self._pause_s) / shared
            rivals = sqrt(rivals * now) or now or 1e-9
            hits = [-expm1(-rivals * could) / rivals for could in alone]
        return [1 - hit for hit in hits]

    def _slowdown(self, speed: float, misses: list[float]) -> Slowdown:
        batch, reached, took_s, rejected, left = self._batch, 1.0, 0.0, 0.0, 0.0
        for (low, high), missed in zip(self._gaps_s, misses, strict=True):
            found = speed * (low + high) / 2
            took_s += reached * (low + high) / 2
            rejected += reached * missed * batch
            # Where more than a batch has come, whole batches pass until one is cut short.
            unprocessed = batch - max(1.0, found) if found < batch else (batch - 1) / 2
            left += reached * (1 - missed) * unprocessed
            reached *= missed
        took_s += reached * self._pause_s
        errors = reached / took_s * self._gives_up
        if self._resends:  # Then a call has, on average, half of its batch left.
            return Slowdown((rejected * (batch + 1) / batch + left) / 2 / took_s, 0, errors)
        return Slowdown((rejected + left) / took_s, left / took_s, errors)


def _none_found(least: float, most: float) -> float:
    """The chance that no item passes, if between so many items' capacity has come in a wait."""
    if most - least < 1e-9:
        return max(0.0, 1 - most)
    return (max(0.0, 1 - least) ** 2 - max(0.0, 1 - most) ** 2) / 2 / (most - least)
