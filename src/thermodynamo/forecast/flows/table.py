"""One table in a flow simulation: the capacity model, with counts in place of rows."""

from collections import defaultdict
from random import Random

from thermodynamo.capacity.access import WRITE, Access
from thermodynamo.capacity.indexes.backlog import Backlog
from thermodynamo.capacity.indexes.outflow import Outflow
from thermodynamo.capacity.partitions.heat import PEAK_WINDOW_S
from thermodynamo.capacity.partitions.partition_map import Partition
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.table import TableModel, Throttle
from thermodynamo.forecast.consumers.as_flow import FlowReader
from thermodynamo.forecast.flows.admission import Feed, StepDemand, admit, short_partitions, summed
from thermodynamo.forecast.flows.counted_rows import CountedRows, Rounder
from thermodynamo.forecast.flows.heating import Heater
from thermodynamo.forecast.flows.pacing import Pacer
from thermodynamo.forecast.flows.senders import Sender, SerialSender, TrafficSender
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.flows.table_items import TableItems, cancel_together
from thermodynamo.forecast.workload.footprint import Cost
from thermodynamo.forecast.world import Swing
from thermodynamo.quantities.durations import NEVER_US, SECOND_US

_Throttled = dict[Throttle, dict[Partition, float]]  # Attempts, by why and where they were sent.


class FlowTable:
    def __init__(
        self,
        model: TableModel,
        senders: list[Sender],
        items: TableItems,
        random: Random,
        now_us: int,
        end_us: int,
    ) -> None:
        self._senders = senders
        self._began_us = now_us
        self._rounder = Rounder()
        self._recent_us = end_us - PEAK_WINDOW_S * SECOND_US
        self._heater = Heater(random, self._recent_us)
        self.model = model
        self.readers: list[FlowReader] = []  # Of its stream.
        self.items = items
        self.rows = CountedRows(self.model, senders, now_us)
        self.swings: dict[str, Swing] = {}  # In the last step.
        self._pacer = Pacer(model, senders, now_us)

    def step_end_us(self, now_us: int) -> int:
        """The latest that the next step may end. Until then, its capacity stays as it is."""
        self.model.advance(now_us, self.rows, {})
        # This starts a function's invocations that are due, so it comes before their paces.
        end_us = min((each.step_end_us(now_us) for each in self._senders), default=NEVER_US)
        for sender in self._senders:
            if sender.pace(now_us) != (0, 0) or sender.retrying_us():
                self._wake(sender, now_us)
        end_us = min(end_us, self._pacer.step_end_us(now_us))
        end_us = min([end_us, *(each.step_end_us(now_us) for each in self.readers)])
        if not self.readers:  # A consumer's iterator age follows each minute's writes.
            end_us = max(end_us, self._pacer.long_step_end_us(now_us, self._recent_us))
        end_us = min(end_us, self.items.step_end_us(now_us))
        # A batch of entries leaves when its first is old enough, so it must be short beside that.
        delay_us = self.model.base.settings.index_delay_us
        if delay_us and any(backlog.entries for backlog in self.model.backlogs.values()):
            least_us = max(SECOND_US // 10, (now_us - self._began_us) // 2000)
            end_us = min(end_us, now_us + max(delay_us // 8, least_us))
        return end_us

    def _wake(self, sender: Sender, now_us: int) -> None:
        """A governor that slept into a step would take all of it for its first minute."""
        writes = sender.footprint.access == WRITE  # They may touch any index that an item is in.
        for name in self.model.governors if writes else [sender.footprint.index_name]:
            governor = self.model.governors.get(name)
            if governor and governor.resource.asleep:
                governor.wake(now_us)

    def step(self, span: Span) -> None:
        for reader in self.readers:
            reader.follow(self.model.base.partitions)
        self.swings = self._pacer.begin_step(span)
        self._heater.begin_step(span, self._pacer.in_doubt(span), self._pacer.stuck(span[0]))
        self.rows.now_us = span[1]  # A partition that the step fills is split at its end.
        throttled: dict[Resource, _Throttled] = {}
        claims = self._claims(span)
        for (resource, access), pairs in claims.items():
            self._admit(resource, access, pairs, span)
            served = self._charge(resource, access, [demand for _, demand in pairs], span)
            self._heater.add_requests(resource, access, pairs, served)
            for sender, demand in pairs:
                if attempts := sender.receive(demand, span):
                    found = throttled.setdefault(resource, defaultdict(lambda: defaultdict(float)))
                    _share_out(demand, attempts, found)
        writes = claims.get((self.model.base, WRITE), [])
        added = self.items.store(writes, self.rows, self.model.base, span)
        for backlog in self.model.backlogs.values():
            self._feed_index(backlog, writes, span)
        self.items.count(added, self.rows, self.model)
        for reader in self.readers:
            for sender, demand in writes:
                share = demand.applied_share * self.items.population.changing(sender.source)
                reader.write(sender.source, [(p, n * share) for p, n in demand.passed().items()])
            if expired := self.items.population.expired:
                reader.expire(self.model.base.partitions, expired)
        self.model.drain(span[1], self.rows, coarse=True)
        for resource, found in throttled.items():
            self._count_throttled(resource, found, span[1])
        for reader in self.readers:
            reader.play(*span)
        self._pacer.end_step(span, claims)
        done_by = self._pacer.done_by(span, self.swings)
        for governor in self.model.governors.values():
            self._heater.end_step(governor.splitter, self._pacer.use, done_by)
        units_after = self._pacer.units_after(span, self.swings)
        self.model.advance(span[1], self.rows, self._pacer.use, units_after)

    def _count_throttled(self, resource: Resource, throttled: _Throttled, now_us: int) -> None:
        for throttle, by_partition in throttled.items():
            key = (resource, throttle.reason.access)  # So that they add up to the sources' total.
            counts = {p: self._rounder.of(key, n) for p, n in by_partition.items()}
            if counts := {partition: count for partition, count in counts.items() if count}:
                self.model.count_all_throttled(resource, counts, throttle, now_us)

    def _claims(self, span: Span) -> dict[tuple[Resource, Access], list[tuple[Sender, StepDemand]]]:
        lanes: dict[tuple[Resource, Access], list[tuple[Sender, StepDemand]]] = defaultdict(list)
        asking, likely = [], {}
        for sender in self._senders:
            governor = self.model.governors.get(sender.footprint.index_name)
            wanted, passing = sender.ask(governor.resource, span) if governor else ({}, float)
            if wanted and governor:
                asking.append((sender, governor.resource, wanted, passing))
                if sender.footprint.access == WRITE:
                    most = self._most_items(governor.resource, sender, span)
                    likely[sender.source.name] = min(sum(wanted.values()), most)
        self.items.expect(likely, span)
        for sender, resource, wanted, passing in asking:
            cost, consistent = self.items.cost(sender, resource), sender.source.consistent
            demand = StepDemand(wanted, cost.units, passing, consistent, self._feeds(cost))
            demand.new_share, demand.entries = cost.new_share, cost.entries
            lanes[resource, sender.footprint.access].append((sender, demand))
        return lanes

    def _most_items(self, resource: Resource, sender: Sender, span: Span) -> float:
        seconds = (span[1] - span[0]) / SECOND_US
        return (
            resource.capacity(sender.footprint.access) * (seconds + 1) / sender.footprint.cost.units
        )

    def _feeds(self, cost: Cost) -> list[Feed]:
        return [
            Feed(
                backlog,
                each.units * each.writes,
                self.items.placement(each.index_name, each.drawn_by).now.shares(
                    backlog.index.partitions
                ),
            )
            for each in cost.entries
            if (backlog := self.model.backlogs.get(each.index_name))
        ]

    def _admit(
        self, resource: Resource, access: Access, pairs: list[tuple[Sender, StepDemand]], span: Span
    ) -> None:
        backlogs = list(self.model.backlogs.values()) if access == WRITE else []

        def admit_all() -> None:
            for sender, demand in pairs:
                demand.held = {}
                if isinstance(sender, TrafficSender):
                    sender.hold_lumps(demand, resource, span)
            admit(resource, access, [demand for _, demand in pairs], backlogs, span)
            for sender, demand in pairs:
                if sender.source.holds_items:
                    cancel_together(demand, sender.source.request_items or 1)

        admit_all()
        invokers = [
            (sender, demand) for sender, demand in pairs if isinstance(sender, SerialSender)
        ]
        left_over = [sender.play(demand, span) for sender, demand in invokers]
        if any(left_over) and len(invokers) < len(pairs):
            admit_all()
            for _, demand in invokers:  # What a function or a load has written stays written.
                demand.held = {}
        for _, demand in pairs:
            demand.settle()

    def _charge(
        self, resource: Resource, access: Access, demands: list[StepDemand], span: Span
    ) -> dict[Partition, float]:
        """Returns the units that each partition served."""
        parts = []
        for consistent in {each.consistent for each in demands}:
            units = summed((d.passed(), d.units) for d in demands if d.consistent == consistent)
            resource.charge_all(units, access, span[0], consistent)
            parts.append(units)
        return parts[0] if len(parts) == 1 else summed((each, 1) for each in parts)

    def _feed_index(
        self, backlog: Backlog, pairs: list[tuple[Sender, StepDemand]], span: Span
    ) -> None:
        index, name = backlog.index, backlog.index.index_name or ""
        # By an entry's units: each partition's share of some entries, and their number.
        made: dict[int, list[tuple[dict[Partition, float], float]]] = defaultdict(list)
        placed = []
        for sender, demand in pairs:
            for entries in (each for each in demand.entries if each.index_name == name):
                placement = self.items.placement(name, entries.drawn_by)
                asked = entries.units * entries.writes * sum(demand.wanted.values())
                placed.append((sender, placement, asked))
                count = demand.accepted() * demand.applied_share * entries.writes
                made[entries.units].append((placement.now.shares(index.partitions), count))
        if not placed:
            return
        loads = summed((shares, n * units) for units, parts in made.items() for shares, n in parts)
        short = short_partitions(index, WRITE, loads, span)
        outflow = Outflow(index, short, *span)
        self._heater.add_entries(backlog, placed, loads, outflow.shared)
        waits = backlog.queues or backlog.paused or index.settings.index_delay_us
        roomy = not waits and sum(loads.values()) <= outflow.shared
        queued = [each for each in short if loads[each] > outflow.own(each)] if roomy else loads
        if roomy:
            backlog.accept_at_once({p: n for p, n in loads.items() if p not in queued}, span[0])
        for partition in queued:
            # Its entries of each size take their turn in the step, to keep it in time order.
            at_us, us_per_unit = float(span[0]), (span[1] - span[0]) / (loads[partition] or 1)
            for units, parts in made.items():
                count = sum([shares.get(partition, 0) * n for shares, n in parts])
                if count and (whole := self._rounder.of((partition, units), count)):
                    part_us = us_per_unit * units * count
                    backlog.accept(
                        partition,
                        units,
                        int(at_us),
                        queued=True,
                        count=whole,
                        spread_us=int(part_us),
                    )
                    at_us += part_us


def _share_out(demand: StepDemand, attempts: float, throttled: _Throttled) -> None:
    """Puts a source's throttled attempts down to the limits that its items met."""
    short = [demand.wanted[p] * (1 - held[0]) + 1e-12 for p, held in demand.held.items()]
    each = attempts / (sum(short) or 1)
    for (partition, (_, throttle)), items in zip(demand.held.items(), short, strict=True):
        throttled[throttle][partition] += each * items
