"""What AWS shows of one table: its description, its history, and what could not be fetched."""

from dataclasses import dataclass, field

from msgspec import Struct

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import TableDescription
from thermodynamo.files.collected.series import MetricSeries
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.quantities.durations import MINUTE_US

# Documented: DynamoDB updates item counts and sizes about this often, and does not say when.
COUNTS_AGE_US = 360 * MINUTE_US


class MetricName(Struct, frozen=True):
    """A metric of the table or of one of its global indexes."""

    name: str  # CloudWatch's, as in `engine.metrics.names`.
    index: str | None = None
    operation: str | None = None  # Such as PutItem, for the metrics that are kept by operation.


class ResourceStatus(Struct, frozen=True):
    """What DescribeTable says of the table's or a global index's present state."""

    status: str = "ACTIVE"
    backfilling: bool = False
    decreases_today: int = 0
    last_increase_us: int | None = None
    last_decrease_us: int | None = None


class ScalingActivity(Struct, frozen=True):
    """A change that Application Auto Scaling made, or tried to make."""

    index: str | None
    access: Access
    start_us: int
    end_us: int | None
    units: int | None  # The capacity that it set. None if it changed the range instead.
    status: str  # Such as Successful, InProgress or Failed.
    cause: str
    message: str


class KeyRule(Struct, frozen=True):
    """One of the rules by which Contributor Insights ranks a table's or an index's keys."""

    index: str | None
    throttled: bool  # Whether it counts throttled requests, or else 3 x write units + read units.
    with_sort_key: bool


class ReportedKey(Struct, frozen=True):
    """A key among the top ones that Contributor Insights reported."""

    values: tuple[str, ...]  # The partition key, then the sort key if the rule has one.
    total: float
    series: MetricSeries


class Gap(Struct, frozen=True, rename="pascal"):
    """Something that AWS could have shown, but which is not here."""

    call: str  # The API call that gives it, such as DescribeScalingPolicies.
    cause: str


@dataclass(frozen=True, kw_only=True)
class CollectedTable:
    """All that was saved of a table on AWS, by `collect` or with the AWS CLI."""

    declared: DeclaredTable  # Its description, with TTL, backups and auto scaling.
    statuses: dict[str | None, ResourceStatus]  # By global index; None is the table's own.
    created_us: int | None = None
    # When it was described: as `collect` noted, or else the end of its metrics. Its item counts
    # and sizes are up to COUNTS_AGE_US older. None if nothing tells.
    taken_us: int | None = None
    # The time that its metrics cover, or None if it has none.
    start_us: int | None = None
    end_us: int | None = None
    # Each metric that was fetched. One with no points was zero, or does not apply.
    metrics: dict[MetricName, MetricSeries] = field(default_factory=dict)
    activities: tuple[ScalingActivity, ...] = ()  # Oldest first.
    keys: dict[KeyRule, tuple[ReportedKey, ...]] = field(default_factory=dict)  # Hottest first.
    keys_masked: bool = False
    recovery_is_off: bool = False  # Point-in-time recovery. False too if that was not fetched.
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()  # What was assumed in reading it.

    @property
    def description(self) -> TableDescription:
        return self.declared.description

    @property
    def has_keys(self) -> bool:
        """Whether it holds the values of real keys, which only its owner should read."""
        return any(self.keys.values()) and not self.keys_masked

    def metric(
        self, name: str, index: str | None = None, operation: str | None = None
    ) -> MetricSeries:
        """A metric's points. It has none if it was not fetched: `metrics` tells which were."""
        return self.metrics.get(MetricName(name, index, operation)) or MetricSeries()
