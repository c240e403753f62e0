"""Lets a step pass over a governor's reviews and minutes, while they could change nothing."""

from math import isclose

from msgspec.structs import replace

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.table import TableModel
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.quantities.durations import MINUTE_US, NEVER_US, SECOND_US

_SAME = 0.005  # Rates this close are the same.
_NEAR_HOT = 0.95  # Of the share of its cap at which a partition is hot.
_SCALING_MINUTES = 15  # The most that auto scaling looks back.

_Rates = dict[tuple[Resource, Access], float]


class Steadiness:
    def __init__(self, model: TableModel) -> None:
        self._model = model
        settings = model.base.settings
        # Under these, a bucket may be running down though the whole is within its capacity.
        self._possible = settings.adaptive_enabled and not settings.index_reads_base_table
        self._settling_us = 2 * max(MINUTE_US, model.governors[None].splitter.period_us)
        self._conditions: object = None
        self._since_us = 0
        self._consumed: _Rates = {}
        self._rates: _Rates = {}  # Units a second, in the last step.

    def holds(self, paces: list[float | None], now_us: int) -> bool:
        """Whether all will go on as it has, given each sender's rate if that is constant."""
        governors = self._model.governors.values()
        conditions = (paces, [each.resource.throughput for each in governors])
        if conditions != self._conditions or None in paces:
            self._conditions, self._since_us = conditions, now_us
        settled = self._possible and now_us - self._since_us >= self._settling_us
        return settled and all(map(self._is_calm, governors))

    def _is_calm(self, governor: Governor) -> bool:
        resource, splitter = governor.resource, governor.splitter
        if splitter.hot or splitter.busiest > _NEAR_HOT * resource.settings.split_threshold:
            return False
        if governor.agenda.pushing_back or (governor.backlog and governor.backlog.entries):
            return False
        for access, lane in resource.lanes.items():
            rate, scaler = (
                self._rates.get((resource, access), 0),
                governor.agenda.scalers.get(access),
            )
            if any(rate > each.units_per_s * (1 + 1e-6) for each in lane.buckets.values()):
                return False
            if scaler and (capacity := resource.throughput.of(access).provisioned):
                later = replace(scaler, minutes=[round(rate * 60, 1)] * _SCALING_MINUTES)
                if scaler.pending or later.decide(capacity, NEVER_US):
                    return False
        return True

    def note(self, span: Span) -> None:
        """Takes what a step consumed."""
        before, seconds = self._consumed, (span[1] - span[0]) / SECOND_US
        self._consumed = {
            (resource, access): lane.consumed
            for resource in self._model.resources()
            for access, lane in resource.lanes.items()
        }
        rates = {key: (now - before.get(key, 0)) / seconds for key, now in self._consumed.items()}
        if not all(isclose(r, self._rates.get(k, 0), rel_tol=_SAME) for k, r in rates.items()):
            self._since_us = span[1]
        self._rates = rates

    def pass_over(self, span: Span) -> None:
        """Leaves each governor as if it had looked throughout the step that was last noted."""
        for governor in self._model.governors.values():
            governor.splitter.skip_reviews(span[1])
            agenda, resource = governor.agenda, governor.resource
            if agenda.minute_us > span[1]:
                continue
            minutes, since_us = divmod(span[1] - agenda.minute_us, MINUTE_US)
            agenda.minute_us += (minutes + 1) * MINUTE_US
            for access, lane in resource.lanes.items():
                rate = self._rates[resource, access]
                agenda.consumed[access] = lane.consumed - rate * since_us / SECOND_US
                if scaler := agenda.scalers.get(access):
                    for _ in range(min(minutes + 1, _SCALING_MINUTES)):
                        scaler.add_minute(round(rate * 60, 1))
