"""Works out how traffic varied within one long step, in which the rate changed many times.

A `Swing` gives the rate in each part of the step, as a multiple of the step's mean.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import mul

from thermodynamo.forecast.outcome.loads import SourceLoad
from thermodynamo.forecast.world import Swing


def of_lane(loads: Sequence[SourceLoad], swings: Mapping[str, Swing]) -> Swing | None:
    """How the demand on one table or index varied within a step, or None if it was constant."""
    if not loads or loads[0].source.name not in swings:
        return None
    return together([(each.units_per_s, swings[each.source.name]) for each in loads])


def together(weighted: list[tuple[float, Swing]]) -> Swing:
    """Combines several sources' swings into that of their sum. Each is given with its mean rate."""
    if len(weighted) == 1:
        return weighted[0][1]
    total = sum(mean for mean, _ in weighted) or 1
    weights = [mean / total for mean, _ in weighted]

    def mixed(columns: Iterable[list[float]]) -> list[float]:
        return [sum(map(mul, weights, part)) for part in zip(*columns, strict=True)]

    swings = [swing for _, swing in weighted]
    offered = mixed(each.offered for each in swings)
    if all(each.accepted == each.offered for each in swings):
        return Swing(swings[0].seconds, offered, offered)
    return Swing(swings[0].seconds, offered, mixed(each.accepted for each in swings))


def unmet(swing: Swing, offered: float, accepted: float) -> list[float]:
    """The demand that was not accepted in each part of a step, as a multiple of its mean over the
    step.
    """
    parts = zip(swing.offered, swing.accepted, strict=True)
    short = [max(0.0, offered * asked - accepted * passed) for asked, passed in parts]
    lengths = [last - first for first, last in pairwise(swing.seconds)]
    mean = sum(map(mul, short, lengths)) / sum(lengths)
    return [each / mean if mean > 1e-9 else 1 for each in short]


def done_by(seconds: list[float], ratios: list[float], times_s: list[float]) -> list[float]:
    """The share of a step's total that had come by each of some times within it."""
    lengths = (last - first for first, last in pairwise(seconds))
    totals = [0.0, *accumulate(map(mul, ratios, lengths))]
    parts = (bisect_right(seconds, each) - 1 for each in times_s)
    return [
        (totals[n] + ratios[n] * (time_s - seconds[n])) / (totals[-1] or 1)
        for n, time_s in zip(parts, times_s, strict=True)
    ]
