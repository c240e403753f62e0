"""Changes to a stream's consumer, and the search for the least of them that lets it keep up."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from thermodynamo.findings.consumers import find_consumer_lag
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import Consumer, Scenario
from thermodynamo.quantities.durations import exact_duration

_BATCH_SIZES = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, limits.STREAM_BATCH)
_SPEED_UPS = (1.5, 2, 3, 5, 10, 20, 50, 100, 1000)


class ConfigureConsumer(ScenarioChange, frozen=True):
    """Gives a consumer other settings, or takes it to have been made faster."""

    before: Consumer
    after: Consumer

    def apply(self, scenario: Scenario) -> Scenario:
        return replace(scenario, consumers=scenario.consumers | {self.after.name: self.after})

    def members(self) -> dict[str, object]:
        before, after = map(_settings, (self.before, self.after))
        return {key: value for key, value in after.items() if value != before[key]}


def _settings(consumer: Consumer) -> dict[str, object]:
    return {
        "parallelization": consumer.parallelization,
        "batch_size": consumer.batch_size,
        "batch_time": exact_duration(consumer.batch_us),
        "record_time": exact_duration(consumer.record_us),
        "from": exact_duration(consumer.start_us),
    }


def consumer_cures(
    scenario: Scenario, name: str, seed: int, headroom: float
) -> Iterator[tuple[str, ConfigureConsumer]]:
    """By action, the least changes with which it keeps up even if `headroom` times slower.

    New settings are tried alone, and then together. Faster code is asked for only if they fail.
    """
    consumer = scenario.consumers[name]

    def keeps_up(changed: Consumer) -> bool:
        slower = replace(scenario, consumers={name: _faster(changed, 1 / headroom)})
        return find_consumer_lag(forecast(slower, seed=seed).readers[name]) is None

    def change(after: Consumer) -> ConfigureConsumer:
        return ConfigureConsumer(consumer.table, None, consumer, after)

    prompt = replace(consumer, start_us=0)
    if prompt != consumer and keeps_up(prompt):
        yield "start-consumer", change(prompt)
        return
    parallel, larger = _more_parallel(prompt), _larger_batches(prompt, headroom)
    cures = {
        "raise-parallelization": _least(parallel, keeps_up),
        "raise-batch-size": _least(larger, keeps_up),
    }
    if not any(cures.values()):
        widest = [prompt, *parallel][-1]
        cures["raise-batch-size"] = _least(_larger_batches(widest, headroom), keeps_up)
    if not any(cures.values()):
        cures["speed-up-consumer"] = _least([_faster(prompt, n) for n in _SPEED_UPS], keeps_up)
    yield from ((action, change(after)) for action, after in cures.items() if after)


def _least(rising: list[Consumer], keeps_up: Callable[[Consumer], bool]) -> Consumer | None:
    if not rising or not keeps_up(rising[-1]):
        return None
    return rising[bisect_left(rising, True, hi=len(rising) - 1, key=keeps_up)]


def _more_parallel(consumer: Consumer) -> list[Consumer]:
    factors = range(consumer.parallelization + 1, limits.PARALLELIZATION + 1)
    return [replace(consumer, parallelization=each) for each in factors]


def _larger_batches(consumer: Consumer, headroom: float) -> list[Consumer]:
    """Tries larger batches, which help by sharing `batch_time` among more records."""
    return [
        replace(consumer, batch_size=size)
        for size in _BATCH_SIZES
        if size > consumer.batch_size
        and consumer.batch_us
        and consumer.invocation_us(size) * headroom <= limits.INVOCATION_US
    ]


def _faster(consumer: Consumer, times: float) -> Consumer:
    batch_us, record_us = (
        each and max(1, round(float(f"{each / times:.2g}")))
        for each in (consumer.batch_us, consumer.record_us)
    )
    return replace(consumer, batch_us=batch_us, record_us=record_us)
