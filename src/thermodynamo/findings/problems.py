"""The kinds of problem that a table can have. `rules` finds them, and `messages` words them."""

from typing import ClassVar, Literal

from msgspec import Struct

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.partitions.split_points import Obstacle
from thermodynamo.findings.finding import Severity
from thermodynamo.forecast.outcome.evidence import KeyLoad, Lag, Load, Peak
from thermodynamo.forecast.workload.scenario import Function

_CODE_OF_OBSTACLE: dict[Obstacle | None, str] = {
    "increasing-sort-key": "increasing-sort-key",
    "decreasing-sort-key": "increasing-sort-key",
    "one-item-collection": "lsi-blocks-split",
}


class Problem(Struct, frozen=True, kw_only=True):
    """Something that limits the reads or the writes of a table or a global index."""

    table: str
    index: str | None
    access: Access
    severity: Severity
    load: Load
    peak: Peak  # The demand that met this limit.
    throttled: int  # The requests that this limit throttled.

    @property
    def name(self) -> str:
        return self.index or self.table

    @property
    def code(self) -> str:
        return "table-capacity" if self.index is None else "index-capacity"


class ShortCapacity(Problem, frozen=True, kw_only=True):
    """Demand is above the provisioned units, and above any that auto scaling may set."""


class ScalingLag(Problem, frozen=True, kw_only=True):
    """Demand is above the provisioned units, and within auto scaling's range."""

    code: ClassVar[str] = "autoscaling-lag"


class UnevenShare(Problem, frozen=True, kw_only=True):
    """With adaptive capacity off, a partition is asked for more than its even share."""


class OnDemandLimit(Problem, frozen=True, kw_only=True):
    """Demand is above the on-demand maximum, or the quota."""


class Overdrawn(Problem, frozen=True, kw_only=True):
    """Requests are throttled because earlier, large ones used more units than were available, and
    that debt is still being repaid.
    """


class FewPartitions(Problem, frozen=True, kw_only=True):
    """A partition is asked for more than its cap, and no one key is the cause."""

    heat_splits: int

    @property
    def code(self) -> str:
        return "on-demand-ramp" if self.peak.supply.on_demand else super().code


class HotKey(Problem, frozen=True, kw_only=True):
    """One partition key is asked for more than a partition's cap, or has most of the traffic of a
    partition that is.
    """

    key: KeyLoad
    heat_splits: int
    reachable: float  # The share of the demand that its table could ever pass on to an index.

    @property
    def code(self) -> str:
        if self.key.in_turn:
            return "sorted-input"
        if self.index is not None:
            return "index-hot-key"
        return _CODE_OF_OBSTACLE.get(self.load.obstacle, "hot-key")


class IndexBacklog(Problem, frozen=True, kw_only=True):
    """A global index is paused, or is behind its table."""

    code: ClassVar[str] = "index-backlog"
    lag: Lag


class FunctionProblem(Struct, frozen=True, kw_only=True):
    """A simulated function that wrote more than it was meant to, or less."""

    kind: Literal["runaway", "timeout", "loop-detected", "no-concurrency"]
    function: Function
    invocations: float
    links: int  # The invocations that were not retries.
    written: float
    top_speed: float  # The items a second that one invocation writes when nothing is throttled.

    @property
    def code(self) -> str:
        return "runaway-function" if self.kind == "runaway" else "lost-work"


class Outlook(Struct, frozen=True, kw_only=True):
    """How a live problem is forecast to go on if the traffic stays as it is. A time of None means
    never.
    """

    throttles_in_s: float | None = None
    recovers_in_s: float | None = None  # From when all of the demand is met.
    catches_up_in_s: float | None = None  # When an index's backlog is empty.
    applied_units_per_s: float = 0  # By an index that never catches up.
    played_s: float | None = None  # If the table was still changing when the forecast ended.
