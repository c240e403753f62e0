"""What Lambda does with an asynchronous event."""

from thermodynamo.capacity.settings import Settings
from thermodynamo.forecast.workload.scenario import Function
from thermodynamo.quantities.durations import SECOND_US

DELIVERY_US = 35_000  # Observed: from an invoke to its first delivery.
ERROR_WAITS_US = (60 * SECOND_US, 120 * SECOND_US)  # Documented, for errors and time-outs alike.


def deferral_us(deferrals: int) -> int:
    """How long Lambda waits to try again an event that found no free concurrency.

    Documented: the wait grows from a second to five minutes. Observed: it doubles each time.
    """
    return min(1 << min(deferrals, 9), 300) * SECOND_US


def is_loop(link: int, settings: Settings) -> bool:
    limit = settings.lambda_recursion_limit
    return limit is not None and link >= limit


def is_retried(function: Function, attempt: int) -> bool:
    """Whether Lambda runs an event again after this attempt fails. The first attempt is 0."""
    return function.raises and attempt < function.async_retries
