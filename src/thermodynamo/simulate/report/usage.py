"""For each table and index: its peak use, its headroom, its lowest burst and its cost."""

from typing import Literal, get_args

from msgspec import Struct

from thermodynamo.capacity.access import READ, WRITE, Access
from thermodynamo.forecast.outcome.episodes import Episode
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.forecast.outcome.paths import resource_path
from thermodynamo.forecast.outcome.peaks import THIN_HEADROOM
from thermodynamo.quantities.durations import SECOND_US

# The worst is first. A table is `blocked` if only an index's back-pressure throttled it.
Health = Literal["throttled", "blocked", "behind", "near-miss", "fine", "idle"]

NOTABLE_LAG_US = 5 * SECOND_US


class LaneUsage(Struct, kw_only=True):
    """The reads or the writes of a table or an index. Rates are units a second."""

    access: Access
    condition: Health
    peak_demand: float  # Without retries.
    peak_demand_at_seconds: float
    peak_consumed: float
    peak_consumed_at_seconds: float
    # The least share of a limit that demand left unused. It is below 0 if demand was above it.
    headroom: float
    headroom_of: Literal["capacity", "partition"]
    headroom_at_seconds: float
    capacity: float  # When demand was greatest against it.
    lowest_burst: float | None  # In units. None if no burst capacity was spent.
    full_burst: float | None
    lowest_burst_at_seconds: float | None
    seconds_from_throttling: float | None  # The least time for which its burst would have lasted.


class ResourceUsage(Struct, kw_only=True):
    """A table or a global index."""

    table: str
    index: str | None
    condition: Health
    uses: list[LaneUsage]  # The worse is first. One with no traffic is left out.
    cost_usd: float
    monthly_cost_usd: float

    @property
    def name(self) -> str:
        return f"{self.table}/{self.index}" if self.index else self.table

    @property
    def path(self) -> str:
        return resource_path(self.table, self.index)


def usages(outcome: Outcome) -> list[ResourceUsage]:
    """Those in trouble come first, and then those with the least headroom."""
    troubles: dict[tuple[str, Access], Health] = {}
    for each in sorted(outcome.episodes, key=lambda each: each.reason is not None):
        if trouble := _trouble(each):
            troubles[resource_path(each.table, each.index), trouble[0]] = trouble[1]
    found = []
    for path, cost in outcome.costs.by_resource.items():
        table, _, index = path.removeprefix("tables/").partition("/indexes/")
        uses = [
            _use(outcome, path, access, troubles.get((path, access)))
            for access in (WRITE, READ)
            if f"{path}/{access}" in outcome.peaks.margins
        ]
        uses.sort(key=_rank)
        found.append(
            ResourceUsage(
                table=table,
                index=index or None,
                condition=uses[0].condition if uses else "idle",
                uses=uses,
                cost_usd=cost.run_usd,
                monthly_cost_usd=cost.month_usd,
            )
        )
    return sorted(found, key=lambda each: min(map(_rank, each.uses), default=(99, -each.cost_usd)))


def _rank(use: LaneUsage) -> tuple[int, float]:
    return get_args(Health).index(use.condition), use.headroom


def _trouble(episode: Episode) -> tuple[Access, Health] | None:
    if episode.reason:
        return episode.reason.access, "throttled"
    return (WRITE, "behind") if episode.worst_lag_us >= NOTABLE_LAG_US else None


def _use(outcome: Outcome, path: str, access: Access, trouble: Health | None) -> LaneUsage:
    trace, margin = (
        outcome.peaks.traces[f"{path}/{access}"],
        outcome.peaks.margins[f"{path}/{access}"],
    )
    demand, consumed = map(trace.peak, ("demand", "consumed"))
    share, at_s = outcome.peaks.fullest(f"{path}/{access}")
    headroom, lowest = round(1 - share, 3), margin.lowest_burst
    if trouble is None and trace.peak("back_pressure")[0]:
        trouble = "blocked"
    return LaneUsage(
        access=access,
        condition=trouble or ("near-miss" if headroom < THIN_HEADROOM else "fine"),
        peak_demand=demand[0],
        peak_demand_at_seconds=demand[1],
        peak_consumed=consumed[0],
        peak_consumed_at_seconds=consumed[1],
        headroom=headroom,
        headroom_of="capacity" if share == margin.demand / margin.capacity else "partition",
        headroom_at_seconds=at_s,
        capacity=margin.capacity,
        lowest_burst=None if lowest is None else round(lowest),
        full_burst=None if lowest is None else round(margin.full_burst),
        lowest_burst_at_seconds=None if lowest is None else margin.lowest_burst_at_s,
        seconds_from_throttling=None if lowest is None else round(margin.seconds_left or 0, 1),
    )
