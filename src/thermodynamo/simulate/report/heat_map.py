"""The shapes of a heat map: seconds across, and partitions in key order down."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

# The least share of a partition's cap that each level stands for.
LEVELS = {0.0: "under 10%", 0.1: "to 40%", 0.4: "to 70%", 0.7: "to 95%", 0.95: "at its cap"}
ROWS = 48

_COLUMNS = 250
_FLOORS = tuple(LEVELS)


def heat_shapes(seconds: Sequence[float], heat: Sequence[Sequence[float]]) -> dict[int, str]:
    """An SVG path for each level, from 1. A cell shows the hottest of all that it covers."""
    last = len(seconds) - 1
    edges = [*range(0, last, -(-last // _COLUMNS)), last]
    shapes: dict[int, str] = defaultdict(str)
    for column, alike in groupby(pairwise(edges), key=lambda n: _column(heat[n[0] + 1 : n[1] + 1])):
        spans = list(alike)
        left, right = seconds[spans[0][0]], seconds[spans[-1][1]]
        top = 0
        for level, rows in groupby(column):
            bottom = top + len(list(rows))
            if level:
                shapes[level] += f"M{left},{top}H{right}V{bottom}H{left}z"
            top = bottom
    return dict(sorted(shapes.items()))


def _column(samples: Sequence[Sequence[float]]) -> list[int]:
    spread = [_rows(each) for each in set(map(tuple, samples)) if each]
    return [bisect_right(_FLOORS, max(row)) for row in zip(*spread, strict=True)]


def _rows(shares: Sequence[float]) -> list[float]:
    count = len(shares)
    edges = [row * count // ROWS for row in range(ROWS + 1)]
    return [max(shares[edges[n] : max(edges[n] + 1, edges[n + 1])]) for n in range(ROWS)]
