"""The most requests a second that a table or an index sustains, and what sets that limit."""

from math import inf

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.ceiling import CeilingKind, ceiling, fully_scaled, most_capacity
from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.table import TableModel
from thermodynamo.check.sampling.crowds import Crowds
from thermodynamo.forecast.workload.limits import PARTITIONS

CEILINGS: dict[CeilingKind, str] = {
    "provisioned": "provisioned capacity",
    "scaling-maximum": "auto scaling maximum",
    "on-demand-maximum": "on-demand maximum",
    "quota": "account quota",
    "partitions": "number of partitions",
    "table-reads": "borrowed read capacity",
}


class DesignLimit:
    """Of the reads or the writes of a table or an index: the model's limits, over a sample's units.

    Its rates are items a second. For writes they count the table's items, even on an index.
    """

    def __init__(
        self,
        table: TableDescription,
        settings: Settings,
        index: str | None,
        access: Access,
        units_each: float,
        crowds: Crowds,
    ) -> None:
        self.table, self.settings, self.index, self.access = table, settings, index, access
        self.units_each, self.crowds = units_each, crowds
        self.name, self.key = index or table.name, table.key(index)
        # Whose capacity it uses: a local index has its table's.
        self.owner = index if index in table.resources else None
        # With more partitions than a forecast takes, only capacity and hot keys are limits.
        self.too_large = table.partitions(settings.partition_max_bytes) > PARTITIONS
        model = (TableModel.empty if self.too_large else TableModel.existing)(table, settings, 0)
        self.resource = model.governors[self.owner].resource
        self.allowance = self.resource.throughput.of(access)
        self.scaling = table.resources[self.owner].scaling.get(access)
        self.ceiling = ceiling(self.resource, access, self.scaling)
        self.most = most_capacity(self.resource, access, self.scaling)
        scaled = fully_scaled(self.resource, access, self.scaling)
        self.cap = scaled.partition_limit(access, consistent=False)
        # The share of other keys' traffic that a hot key's partition keeps, if it may not split.
        never_splits = not (settings.split_enabled or table.on_demand)
        self._neighbours = never_splits / len(scaled.partitions)
        self.worst = crowds.stuck[0] if crowds.stuck else None
        self.capacity_rate = self._rate(self.ceiling.units_per_s)
        self.key_rate = self.rate_with(self.worst.share) if self.worst else inf
        self.rate = min(self.capacity_rate, self.key_rate)

    @property
    def is_declared(self) -> bool:
        """Whether the template bounds its capacity."""
        return bool(self.allowance.provisioned or self.allowance.maximum)

    @property
    def scaled_minimum(self) -> int | None:
        """The least units that auto scaling leaves it, if it has a policy."""
        return self.scaling.minimum if self.scaling and self.scaling.target_percent else None

    def rate_with(self, share: float) -> float:
        """The rate at which a key with this share fills a partition."""
        return self._rate(self.cap / (share + (1 - share) * self._neighbours))

    def partitions_for(self, rate: float) -> float:
        return rate * self.units_each / self.resource.partition_cap(self.access, consistent=False)

    def _rate(self, units_per_s: float) -> float:
        return round(units_per_s / self.units_each, 6) if self.units_each else inf
