"""A caller that makes one call after another, as an invocation or a load's worker does."""

from typing import NamedTuple

from thermodynamo.capacity.settings import Settings
from thermodynamo.forecast.flows.retries import waits_within
from thermodynamo.forecast.flows.solving import in_batch
from thermodynamo.forecast.workload.scenario import Source
from thermodynamo.forecast.workload.sdks import backoff_of
from thermodynamo.quantities.durations import SECOND_US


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

    def slowdown(self, speed: float) -> Slowdown:
        """If the table gives it so many items a second. An attempt finds what has come since."""
        if speed >= self.top_speed:
            return Slowdown()
        batch, reached, took_s, rejected, left = self._batch, 1.0, 0.0, 0.0, 0.0
        for low, high in self._gaps_s:
            missed, found = _none_found(speed * low, speed * high), speed * (low + high) / 2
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
