"""How each AWS SDK retries a throttled call. docs/simulator.md says where each figure was read."""

from random import Random
from typing import NamedTuple

from thermodynamo.forecast.workload.scenario import Sdk, Source
from thermodynamo.quantities.durations import SECOND_US

_LONGEST_WAIT_S = 20

# A client's retry quota. A retry takes its cost, and gives it back if it succeeds.
QUOTA_TOKENS = 500
FIRST_TRY_TOKENS = 1  # What a call that succeeds with no retry adds.

WORKER_PAUSE_US = SECOND_US  # Assumed: a load's worker waits this long after its SDK gives up.


class Backoff(NamedTuple):
    """How an SDK waits between retries. The wait doubles each time, and jitter takes off a random
    part.
    """

    attempts: int
    first_wait_s: float = 0.0
    jitter: float = 0.0
    retry_tokens: int = 0  # What a retry of a throttled call takes from the client's quota.

    def wait_range_s(self, retry: int) -> tuple[float, float]:
        """The shortest and the longest wait before a retry, counted from 0."""
        longest = min(self.first_wait_s * 2.0**retry, _LONGEST_WAIT_S)
        return longest * (1 - self.jitter), longest

    def wait_us(self, retry: int, draw: Random | None = None) -> int:
        """How long to wait before a retry, the first being 0. With no source of randomness, it
        gives the mean.
        """
        shortest, longest = self.wait_range_s(retry)
        return round((draw.uniform(shortest, longest) if draw else (shortest + longest) / 2) * 1e6)


_STANDARD = Backoff(4, 1.0, 1.0, 5)
BACKOFFS: dict[Sdk, Backoff] = {
    "none": Backoff(1),
    "boto3": _STANDARD,
    "js-v3": _STANDARD,
    "java": _STANDARD,
    "boto3-legacy": Backoff(10, 0.05),
    "js-v3-legacy": Backoff(3, 0.5, 1.0, 5),
    "java-legacy": Backoff(9, 0.5, 0.5),
    "js-v2": Backoff(11, 0.05, 1.0),
}


def backoff_of(source: Source) -> Backoff:
    """How a source's SDK retries. Documented: a throttled transaction is cancelled, which no SDK
    retries.
    """
    return BACKOFFS["none" if source.operation == "transact-write" else source.retries]
