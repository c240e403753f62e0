"""One table in a flow simulation: the capacity model, with counts in place of rows."""

from collections import defaultdict
from random import Random

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.partitions.heat import PEAK_WINDOW_S
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel, Throttle
from thermodynamo.forecast.flows import heating
from thermodynamo.forecast.flows.admission import Claim, Feed, admit, units_in
from thermodynamo.forecast.flows.counted_rows import CountedRows, Whole
from thermodynamo.forecast.flows.senders import Invoker, Sender, Stream
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.flows.steadiness import Steadiness
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

_CLOSING_US = 600 * SECOND_US  # The final state's hottest keys are those of the last few minutes.


class FlowTable:
    def __init__(
        self,
        model: TableModel,
        senders: list[Sender],
        random: Random,
        now_us: int,
        end_us: int,
    ) -> None:
        self._senders = senders
        self._settings = model.base.settings
        self._began_us = now_us
        self._random = random
        self._whole = Whole()
        self._recent_us = end_us - PEAK_WINDOW_S * SECOND_US
        self.model = model
        self.rows = CountedRows(self.model, senders, now_us)
        self._steadiness = Steadiness(self.model)
        self._steady = False

    def horizon_us(self, now_us: int) -> int:
        """Until then, its capacity stays as it is and its governors need not look."""
        # This starts a function's invocations that are due, so it comes before their paces.
        sending_us = min((each.step_end_us(now_us) for each in self._senders), default=NEVER_US)
        paces = [each.pace(now_us) for each in self._senders]
        for sender, pace in zip(self._senders, paces, strict=True):
            if pace != 0:
                self._wake(sender, now_us)
        closing_us = self._recent_us - _CLOSING_US
        self._steady = self._steadiness.holds(paces, now_us) and now_us < closing_us
        if not self._steady:
            return min(sending_us, self.model.event_us)
        planned_us = (each.planned_us for each in self.model.governors.values())
        return min(sending_us, closing_us, *planned_us)

    def _wake(self, sender: Sender, now_us: int) -> None:
        """A governor that slept into a step would take all of it for its first minute."""
        for name in (sender.footprint.index_name, *sender.in_indexes):
            governor = self.model.governors.get(name)
            if governor and governor.resource.asleep:
                governor.wake(now_us)

    def step_end_us(self, now_us: int) -> int:
        end_us = self.horizon_us(now_us)
        # Entries are stamped with their step's start, so where age decides, steps must be short.
        settings = self._settings
        ages_us = [
            age_us for age_us in (settings.index_max_lag_us, settings.index_delay_us) if age_us
        ]
        if ages_us and any(backlog.entries for backlog in self.model.backlogs.values()):
            least_us = max(SECOND_US // 10, (now_us - self._began_us) // 2000)
            end_us = min(end_us, now_us + max(min(ages_us) // 8, least_us))
        return end_us

    def step(self, span: Span) -> None:
        lanes: dict[tuple[Resource, Access], list[tuple[Sender, Claim]]] = defaultdict(list)
        new_shares = {}
        if self._steady:  # A partition that a long step fills is split at its end.
            self.rows.now_us = span[1]
        for sender in self._senders:
            footprint = sender.footprint
            governor = self.model.governors.get(footprint.index_name)
            wanted, passing = sender.ask(governor.resource, span) if governor else ({}, float)
            if wanted and governor:
                likely = min(
                    sum(wanted.values()), self._most_items(governor.resource, sender, span)
                )
                new_shares[sender] = new = footprint.new_share(sender.written, likely)
                consistent, feeds = sender.source.consistent, self._feeds(sender, new)
                claim = Claim(wanted, footprint.units(new), passing, consistent, feeds)
                lanes[governor.resource, footprint.access].append((sender, claim))

        refused: list[tuple[Resource, Partition, Throttle, float]] = []
        for (resource, access), pairs in lanes.items():
            if resource.asleep:
                self.model.governors[resource.index_name].wake(span[0])
            self._admit(resource, access, pairs, span)
            if not self._steady:
                heating.heat_table(resource, access, pairs, span, self._random, self._recent_us)
            for sender, claim in pairs:
                self._charge(resource, access, claim, span)
                if access == WRITE:
                    self._store(sender, claim, span)
                refused += self._share_out(resource, claim, sender.receive(claim, span))
            if access == WRITE:
                for backlog in self.model.backlogs.values():
                    self._feed_index(backlog, pairs, new_shares, span)
        self.rows.now_us = span[1]
        self._steadiness.note(span)
        if self._steady:
            self._steadiness.pass_over(span)
        self.model.advance(span[1], self.rows, coarse=True)
        self._count_refused(refused, span)

    def _most_items(self, resource: Resource, sender: Sender, span: Span) -> float:
        seconds = (span[1] - span[0]) / SECOND_US
        return (
            resource.capacity(sender.footprint.access) * (seconds + 1) / sender.footprint.units(1)
        )

    def _feeds(self, sender: Sender, new_share: float) -> list[Feed]:
        return [
            Feed(
                backlog,
                each.units * each.writes(new_share),
                sender.in_indexes[each.index.name].now.shares(backlog.index.partitions),
            )
            for each in sender.footprint.entries
            if (backlog := self.model.backlogs.get(each.index.name))
        ]

    def _admit(
        self, resource: Resource, access: Access, pairs: list[tuple[Sender, Claim]], span: Span
    ) -> None:
        backlogs = list(self.model.backlogs.values()) if access == WRITE else []

        def admit_all() -> None:
            for sender, claim in pairs:
                claim.held = {}
                if isinstance(sender, Stream):
                    sender.hold_lumps(claim, resource, span)
            admit(resource, access, [claim for _, claim in pairs], backlogs, span)

        admit_all()
        invokers = [(sender, claim) for sender, claim in pairs if isinstance(sender, Invoker)]
        left_over = [sender.play(claim, span) for sender, claim in invokers]
        if any(left_over) and len(invokers) < len(pairs):
            admit_all()
            for _, claim in invokers:  # What a function has written stays written.
                claim.held = {}

    def _charge(self, resource: Resource, access: Access, claim: Claim, span: Span) -> None:
        for partition, items in claim.passed().items():
            lane = partition.lanes[access]
            limits = lane.consistent_limits if claim.consistent else lane.limits
            resource.charge(partition, access, items * claim.units, span[0], limits)

    def _store(self, sender: Sender, claim: Claim, span: Span) -> None:
        accepted, footprint = claim.accepted(), sender.footprint
        added = -1.0 if footprint.deletes else footprint.new_share(sender.written, accepted)
        sender.written += accepted
        base, item_bytes = self.model.base, sender.source.item_bytes
        for partition, items in claim.passed().items():
            self.rows.add(base, partition, added * items, added * items * item_bytes)

    def _feed_index(
        self,
        backlog: Backlog,
        pairs: list[tuple[Sender, Claim]],
        new_shares: dict[Sender, float],
        span: Span,
    ) -> None:
        index, name = backlog.index, backlog.index.index_name or ""
        writes: dict[tuple[Partition, int], float] = defaultdict(float)
        rows: dict[Partition, tuple[float, float]] = {}
        demands = []
        for sender, claim in pairs:
            entries = next((e for e in sender.footprint.entries if e.index.name == name), None)
            if entries is None:
                continue
            accepted, new, placement = claim.accepted(), new_shares[sender], sender.in_indexes[name]
            units = entries.units * entries.writes(new)
            demands.append((placement, units * sum(claim.wanted.values())))
            added = accepted * (-1.0 if sender.footprint.deletes else new)
            for partition, share in placement.now.shares(index.partitions).items():
                writes[partition, entries.units] += accepted * entries.writes(new) * share
                items, size = rows.get(partition, (0.0, 0.0))
                rows[partition] = (items + added * share, size + added * share * entries.size_bytes)
        if not demands:
            return
        if index.asleep:
            self.model.governors[name].wake(span[0])
        loads: dict[Partition, float] = defaultdict(float)
        for (partition, units), count in writes.items():
            loads[partition] += units * count
        if not self._steady:
            heating.heat_index(backlog, demands, loads, span, self._random, self._recent_us)
        roomy = not backlog.queues and not self._settings.index_delay_us
        shared = index.lanes[WRITE].buckets.values()
        roomy = roomy and all(sum(loads.values()) <= units_in(bucket, span) for bucket in shared)
        queued = {
            partition: not roomy
            or any(load > units_in(b, span) for b in partition.lanes[WRITE].buckets.values())
            for partition, load in loads.items()
        }
        for (partition, units), count in writes.items():
            if whole := self._whole.of((partition, units), count):
                backlog.accept(partition, units, span[0], queued=queued[partition], count=whole)
        for partition, (items, size) in rows.items():
            (self.rows.owe if partition in backlog.queues else self.rows.add)(
                index, partition, items, size
            )

    def _share_out(
        self, resource: Resource, claim: Claim, attempts: float
    ) -> list[tuple[Resource, Partition, Throttle, float]]:
        """Puts a source's refused attempts down to the limits that its items met."""
        short = {p: claim.wanted[p] * (1 - share) + 1e-12 for p, (share, _) in claim.held.items()}
        total = sum(short.values())
        return [(resource, p, claim.held[p][1], attempts * n / total) for p, n in short.items()]

    def _count_refused(
        self, refused: list[tuple[Resource, Partition, Throttle, float]], span: Span
    ) -> None:
        for resource, partition, refusal, attempts in refused:
            if count := self._whole.of((partition, refusal.access, refusal.cause), attempts):
                self.model.count_throttled(resource, partition, [refusal], span[1], count)
