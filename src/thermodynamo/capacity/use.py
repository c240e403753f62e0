"""Units, or units a second, taken from each bucket and consumed by each table's or index's lane."""

from thermodynamo.capacity.bucket import Bucket
from thermodynamo.capacity.partitions.partition_map import Lane

Use = dict[Bucket | Lane, float]  # What is missing is 0.
