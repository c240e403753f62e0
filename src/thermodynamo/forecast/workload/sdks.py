"""How each AWS SDK retries a throttled request."""

from random import Random
from typing import NamedTuple

from thermodynamo.forecast.workload.scenario import Sdk, Source
from thermodynamo.quantities.durations import SECOND_US

_LONGEST_WAIT_S = 20


class Backoff(NamedTuple):
    """The wait doubles each time. With jitter, a random part of it is taken off."""

    attempts: int
    first_wait_s: float = 0.0
    jitter: float = 0.0

    def wait_us(self, retry: int, draw: Random | None = None) -> int:
        """Before a retry, counted from 0. With nothing to draw from, the mean."""
        longest = min(self.first_wait_s * 2.0**retry, _LONGEST_WAIT_S)
        return round(longest * (1 - self.jitter * (draw.random() if draw else 0.5)) * SECOND_US)


BACKOFFS: dict[Sdk, Backoff] = {
    "none": Backoff(1),
    "boto3": Backoff(10, 0.05),  # Its legacy mode, long the default.
    "js-v2": Backoff(11, 0.05, 1.0),
    "js-v3": Backoff(3, 0.5, 1.0),
    "java": Backoff(9, 0.5, 0.5),  # 2.x in legacy mode. The wait for throttles is assumed.
}


def backoff_of(source: Source) -> Backoff:
    """Documented: a throttled transaction is cancelled, which no SDK retries."""
    return BACKOFFS["none" if source.operation == "transact-write" else source.retries]
