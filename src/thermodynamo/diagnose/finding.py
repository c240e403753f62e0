"""A finding about a real table, which also says what it rests on."""

from math import ceil, floor, log10

from msgspec import field

from thermodynamo.findings.finding import Finding


class Diagnosed(Finding, kw_only=True):
    until: str | None = None  # None while it is under way.
    limit: str | None = None  # Which limit throttled, where the code stands for several.
    evidence: list[str] = field(default_factory=list)
    estimates: dict[str, list[float]] = field(default_factory=dict)  # Each as [least, most].
    alternative: dict[str, str] | None = None  # Another cause that fits: its `code` and `message`.
    insights_command: str | None = None  # Turns on Contributor Insights, to name a hot key.
    episodes: list[dict[str, object]] = field(default_factory=list)  # Their times and counts.


def widened(low: float, high: float) -> list[float]:
    """A range with its ends rounded outwards, to whole numbers of three digits at most."""

    def step(value: float) -> int:
        return int(10 ** max(0, floor(log10(max(1, value))) - 2))

    return [floor(low / step(low)) * step(low), ceil(round(high, 3) / step(high)) * step(high)]
