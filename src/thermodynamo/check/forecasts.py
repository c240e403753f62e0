"""Asks the forecast how a new table takes a steady rate, and how soon."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.check.limits import DesignLimit
from thermodynamo.check.traffic import measured_traffic
from thermodynamo.forecast.run import forecast
from thermodynamo.forecast.workload.scenario import Scenario, Traffic, Unique
from thermodynamo.forecast.world import World
from thermodynamo.quantities.durations import DAY_US, MINUTE_US, NEVER_US, SECOND_US, rough_duration

_MOST_PARTITIONS = 200  # A forecast's time follows them, so a rate that needs more gets none.
_CALM_SPLITS = 2  # A forecast ends once it has been calm for this many times `split.after`,
_CALM_SCALING_US = 30 * MINUTE_US  # and under auto scaling, whose burst may hide a throttle, this.
_NEARLY = 0.999  # At exactly its limit, rounding would decide whether a rate is throttled.
_LONG_WAIT_S = 300


class Climb(NamedTuple):
    """How a new table takes a rate that comes at once."""

    rate: float  # The items a second that pass in the end.
    scale_s: float = 0  # It throttles for this long until auto scaling has the capacity,
    split_s: float = 0  # and for this much longer until it has split enough.

    @property
    def seconds(self) -> float:
        return self.scale_s + self.split_s


def is_too_large(limit: DesignLimit, rate: float) -> bool:
    return limit.too_large or limit.partitions_for(rate) > _MOST_PARTITIONS


def spelled_wait(seconds: float) -> str:
    """A long wait is given to the minute, since chance decides when each split comes."""
    return rough_duration(seconds if seconds < _LONG_WAIT_S else 60 * round(seconds / 60))


class Forecasts:
    """Remembers its answers, since the tables of a template are often alike."""

    def __init__(self) -> None:
        self._answers: dict[str, Climb] = {}

    def climb(self, limits: Sequence[DesignLimit], rate: float) -> Climb | None:
        """For traffic that meets only these limits. None if it is too large."""
        if rate in (0, inf):
            return Climb(rate)
        if any(is_too_large(each, rate) for each in limits):
            return None
        table, traffic = limits[0].table, measured_traffic(limits, _NEARLY * rate)
        # Those with the same capacity and load grow alike, so the first is played for them all.
        limits = list({_load(e, table, traffic): e for e in reversed(limits)}.values())[::-1]
        traffic = measured_traffic(limits, _NEARLY * rate)
        settings = limits[0].settings
        if not table.contents()[0]:  # Splits for size come too late to help, and slow the forecast.
            settings = replace(settings, partition_max_bytes=2**62)
        scenario = Scenario(
            name=table.name,
            duration_us=DAY_US,
            settings=settings,
            tables={table.name: table},
            traffic={traffic.name: traffic},
        )
        question = _question(scenario, limits, rate)
        if question not in self._answers:
            self._answers[question] = _play(scenario, rate)
        return self._answers[question]


def _question(scenario: Scenario, limits: Sequence[DesignLimit], rate: float) -> str:
    """All that the answer depends on."""
    (table,), (traffic,) = scenario.tables.values(), scenario.traffic.values()
    lender = scenario.settings.index_reads_base_table and table.resources
    return repr((scenario.settings, rate, [_load(e, table, traffic) for e in limits], lender))


def _load(limit: DesignLimit, table: TableDescription, traffic: Traffic) -> str:
    """A limit's capacity and demand, without the names that make no difference to them."""
    values = [(name, traffic.values[name]) for name in table.key_names(limit.index)]
    keys = [() if spec == Unique() else (name, spec) for name, spec in values]
    capacity = table.resources[limit.owner]
    # On demand, an index whose keys are evenly spread splits just as a table does.
    grain = None if table.on_demand and not any(keys) else limit.resource.grain
    return repr((limit.access, limit.units_each, grain, capacity, grain and keys))


def _play(scenario: Scenario, rate: float) -> Climb:
    outcome = forecast(scenario, probe=_Settling(scenario))
    (last,) = outcome.last_rates.values()
    # Throttling that never ends has got as low as it will by the last split or change of capacity.
    moves = (
        each.seconds for each in outcome.events if each.kind in ("split", "isolation", "scaling")
    )
    settled_s = max(moves, default=0)
    ends_s = [
        (each.reason.cause, settled_s if each.end_us is None else each.end_us / SECOND_US)
        for each in outcome.episodes
        if each.reason
    ]
    scale_s = max((s for cause, s in ends_s if cause is Cause.PROVISIONED), default=0)
    split_s = max((s for _, s in ends_s), default=0) - scale_s
    passing = round(last.accepted / last.offered, 3) if last.offered else 1
    return Climb(rate * passing, scale_s, split_s)


class _Settling:
    """Ends a forecast once its table has not throttled, or not grown, for a while."""

    def __init__(self, scenario: Scenario) -> None:
        (table,) = scenario.tables.values()
        scales = any(each.scaling for each in table.resources.values())
        self._calm_us = max(
            _CALM_SPLITS * scenario.settings.split_after_us, scales * _CALM_SCALING_US, MINUTE_US
        )
        look_us = min(self._calm_us // 6, 60 * MINUTE_US)
        self.times_us = list(range(look_us, scenario.duration_us + 1, look_us))
        self._table = table.name
        self._partitions = self._grew_us = self._throttles = self._throttled_us = 0

    def look(self, elapsed_us: int, world: World) -> bool:
        model = world.model(self._table)
        partitions = sum(len(each.partitions) for each in model.resources())
        if partitions > self._partitions or any(map(_may_grow, model.governors.values())):
            self._partitions, self._grew_us = partitions, elapsed_us
        if (throttles := model.throttles().total()) > self._throttles:
            self._throttles, self._throttled_us = throttles, elapsed_us
        # Burst, or an index's buffer, may be making up for a shortfall that throttles later.
        hides = not model.base.throughput.on_demand or any(
            each.entries for each in model.backlogs.values()
        )
        quiet_us = self._calm_us if hides else self.times_us[0]
        return elapsed_us >= min(self._grew_us + self._calm_us, self._throttled_us + quiet_us)


def _may_grow(governor: Governor) -> bool:
    """Whether a change is planned, a split may come, or auto scaling may still end a throttle."""
    resource, heats = governor.resource, governor.splitter.hot.values()
    scales = any(
        resource.lanes[access].throttled and resource.capacity(access) < scaler.maximum
        for access, scaler in governor.agenda.scalers.items()
    )
    splits = resource.settings.split_enabled and any(each.obstacle is None for each in heats)
    return scales or splits or governor.planned_us < NEVER_US
