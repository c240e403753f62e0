"""The most that a table or a global index can come to serve, with no help from its owner."""

from typing import Literal, NamedTuple

from thermodynamo.capacity.access import Access
from thermodynamo.capacity.description import Scaling
from thermodynamo.capacity.resource import BORROWED, Resource

Kind = Literal[
    "provisioned", "scaling-maximum", "on-demand-maximum", "quota", "partitions", "table-reads"
]

_KIND_OF_BUCKET: dict[str, Kind] = {
    "maximum": "on-demand-maximum",
    "quota": "quota",
    BORROWED: "table-reads",
}


class Ceiling(NamedTuple):
    units_per_s: float
    kind: Kind


def ceiling(resource: Resource, access: Access, scaling: Scaling | None) -> Ceiling:
    """Its tightest limit once burst is spent and it has scaled, for keys that are spread evenly."""
    buckets, quota = resource.lanes[access].buckets, resource.settings.quota_table_units
    limits = [
        Ceiling(buckets[b].units_per_s, k) for b, k in _KIND_OF_BUCKET.items() if b in buckets
    ]
    if provisioned := resource.throughput.of(access).provisioned:
        if scaling is None or scaling.target_percent is None:
            limits.append(Ceiling(provisioned, "provisioned"))
        elif scaling.maximum <= quota:
            limits.append(Ceiling(scaling.maximum, "scaling-maximum"))
        else:
            limits.append(Ceiling(quota, "quota"))
    return min(limits)
