"""What can be wrong with a design, as figures."""

from typing import NamedTuple

from msgspec import Struct

from thermodynamo.check.assessment import TargetRate
from thermodynamo.check.forecasts import Climb
from thermodynamo.check.limits import Limit
from thermodynamo.check.sampling.crowds import Crowd
from thermodynamo.findings.finding import Severity
from thermodynamo.fixes.change import ScenarioChange
from thermodynamo.items.values import Item


class PlayedFix(NamedTuple):
    """A change, then any others that it needs, and the forecast with them all."""

    changes: list[ScenarioChange]
    wanted: float  # The items a second that it is meant for.
    after: Limit
    climb: Climb | None


class DesignProblem(Struct, frozen=True):
    code: str
    severity: Severity
    limit: Limit | None  # The reads or writes that it concerns, if it is not the whole table.


class _RateProblem(DesignProblem, frozen=True):
    limit: Limit
    target: TargetRate
    fix: PlayedFix


class StuckKey(_RateProblem, frozen=True):
    """A key whose traffic no split can share out."""

    crowd: Crowd


class SlowKey(_RateProblem, frozen=True):
    """A key that is more than a partition takes, until it has been split."""

    crowd: Crowd
    climb: Climb | None


class Shortfall(_RateProblem, frozen=True):
    """Capacity, a scaling range or a quota that is too small for the target."""


class SlowStart(_RateProblem, frozen=True):
    """Capacity that comes only after auto scaling or splits."""

    seconds: float


class LowMinimum(_RateProblem, frozen=True):
    """An index that scales down further than its table does."""


class CostlyProjection(DesignProblem, frozen=True):
    limit: Limit
    units: float  # That a write to the table costs this index.
    saved_units: float  # Of those, if it projected only keys.


class WholeCollections(DesignProblem, frozen=True):
    """A local index, with no sample to show whether any item collection is large or hot."""


class LargeCollection(DesignProblem, frozen=True):
    """An item collection that nears the size which a local index allows."""

    key: Item
    size_bytes: int
    full_in_s: float | None  # At the stated rate, if that is soon.


class Unresolved(DesignProblem, frozen=True):
    """Part of the template could not be read."""
