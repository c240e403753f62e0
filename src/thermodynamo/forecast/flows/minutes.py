"""Spreads a step's consumed units over its minutes, as its senders' rates moved."""

from collections.abc import Mapping, Sequence

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.resource import Resource
from thermodynamo.capacity.use import Use
from thermodynamo.forecast.flows.long_steps import Claims
from thermodynamo.forecast.flows.senders import Pace, Sender
from thermodynamo.forecast.flows.spread import Span
from thermodynamo.forecast.outcome.swings import done_by, together
from thermodynamo.forecast.world import Swing
from thermodynamo.quantities.durations import SECOND_US


def units_after(
    span: Span,
    claims: Claims,
    use: Use,
    paces: Mapping[Sender, Pace | None],
    swings: Mapping[str, Swing],
    resource: Resource,
    access: Access,
    times_us: Sequence[int],
) -> list[float]:
    """The units that a table's or an index's reads or writes consumed after each time."""
    seconds = (span[1] - span[0]) / SECOND_US
    total = use.get(resource.lanes[access], 0) * seconds
    units = [(s, d.accepted() * d.units) for s, d in claims.get((resource, access), ())] + [
        (sender, demand.accepted() * feed.units)
        for (_, kind), pairs in claims.items()
        if kind == access
        for sender, demand in pairs
        for feed in demand.feeds
        if feed.backlog.index is resource
    ]
    sent = sum(each for _, each in units)
    if sent and swings:
        swing = together([(each, swings[sender.source.name]) for sender, each in units])
        times_s = [(each - units[0][0].origin_us) / SECOND_US for each in times_us]
        return [total * (1 - done) for done in done_by(swing.seconds, swing.accepted, times_s)]
    tilt = sum(
        each / sent * _tilt(sender, paces[sender], seconds) for sender, each in units if each
    )
    parts = ((each - span[0]) / (span[1] - span[0]) for each in times_us)
    return [total * (1 - part) * (1 + tilt * part) for part in parts]


def _tilt(sender: Sender, pace: Pace | None, seconds: float) -> float:
    """On a ramp, the share by which what is accepted at the step's end is above its mean."""
    if pace is None or not pace.slope or sender.shares.accepted < 0.99:
        return 0
    return pace.slope * seconds / 2 / (pace.after(seconds / 2) or 1)
