"""A load of so many items, as workers that share evenly what the table gives them."""

from thermodynamo.forecast.flows.serial_calls import SerialCalls, Slowdown
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.workload.scenario import Scenario, Traffic
from thermodynamo.forecast.workload.sdks import WORKER_PAUSE_US
from thermodynamo.forecast.world import SourceTally
from thermodynamo.quantities.durations import NEVER_US, SECOND_US


class Workers:
    def __init__(self, load: Traffic, scenario: Scenario, tally: SourceTally) -> None:
        assert load.total_items is not None
        self._load = load
        self._left = float(load.total_items)
        self._tally = tally
        self._origin_us = scenario.start_us
        self._calls = SerialCalls(load, scenario.settings, load.batch_items, None, WORKER_PAUSE_US)
        self._top_speed = load.workers * self._calls.top_speed
        self._stopped = False
        self._asked = self._top_speed  # Items a second, in the step under way.
        self._speed = 0.0  # The items a second that it got through, in the last step.

    def stop(self) -> None:
        self._stopped = True

    def _is_running(self, now_us: int) -> bool:
        in_time = self._load.start_us <= now_us - self._origin_us < self._load.end_us
        return in_time and self._left > 0 and not self._stopped

    def step_end_us(self, now_us: int) -> int:
        if self._stopped or not self._left:
            return NEVER_US
        end_us = self._origin_us + self._load.next_step_us(now_us - self._origin_us)
        if self._speed and self._is_running(now_us):
            return min(end_us, now_us + max(SECOND_US, int(self._left / self._speed * SECOND_US)))
        return end_us

    def rate_at(self, now_us: int) -> tuple[float, float] | None:
        """The items a second that it asks for, and how much that grows each second."""
        if not self._is_running(now_us):
            return 0, 0
        rate, slope = self._load.rate.at(now_us - self._origin_us)
        return (rate, slope) if rate < self._top_speed else (self._top_speed, 0)

    def wanted(self, span: Span) -> float:
        """The items that it would do in a step, if it had no end and none were throttled."""
        if not self._is_running(span[0]):
            return 0.0
        first, last = (self._load.rate.total(each - self._origin_us) for each in span)
        seconds = (span[1] - span[0]) / SECOND_US
        self._asked = min((last - first) / seconds, self._top_speed)
        return self._asked * seconds

    def passing(self, chance: float) -> float:
        """The share of what it asks for that it gets, given a lone item's chance of passing."""
        return min(1.0, self._calls.passing(chance) * self._top_speed / self._asked)

    def play(self, span: Span, budget: float) -> float:
        """Runs through a step in which the table takes so many items. Returns those accepted."""
        tally, workers, seconds = self._tally, self._load.workers, (span[1] - span[0]) / SECOND_US
        speed = min(self._asked, budget / seconds)
        slowdown = (
            self._calls.slowdown(speed / workers, workers) if speed < self._asked else Slowdown()
        )
        self._speed = min(self._asked, speed + slowdown.dropped * workers)
        if self._speed * seconds >= self._left - 1e-3 and self._speed:
            seconds, self._left = self._left / self._speed, 0
            tally.finished_us = span[0] - self._origin_us + max(1, seconds * SECOND_US)
        else:
            self._left -= self._speed * seconds
        tally.offered += self._speed * seconds
        tally.accepted += speed * seconds
        tally.failed += (self._speed - speed) * seconds
        tally.throttled += slowdown.throttled * workers * seconds
        return speed * seconds
