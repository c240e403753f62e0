"""What AWS charges, in US dollars. The defaults are us-east-1's, for Lambda on x86."""

from msgspec import Struct


class Prices(Struct, frozen=True, kw_only=True):
    on_demand_million_writes: float = 0.625
    on_demand_million_reads: float = 0.125
    write_unit_hour: float = 0.00065
    read_unit_hour: float = 0.00013
    storage_gb_month: float = 0.25
    storage_free_gb: float = 25
    restore_gb: float = 0.15
    lambda_million_requests: float = 0.20
    lambda_gb_second: float = 0.0000166667
