"""What AWS charges, in US dollars. The defaults are us-east-1's, for Lambda on x86."""

from msgspec import Struct

from thermodynamo.capacity.access import READ, Access

GB = 1024**3
MONTH_S = 730 * 3600
ROW_OVERHEAD_BYTES = 100  # Documented: billed for each item and each index entry.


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

    def on_demand_usd(self, access: Access, units: float) -> float:
        million = self.on_demand_million_reads if access == READ else self.on_demand_million_writes
        return units * million / 1e6

    def provisioned_usd(self, access: Access, units: float, seconds: float) -> float:
        hour = self.read_unit_hour if access == READ else self.write_unit_hour
        return units * hour * seconds / 3600

    def storage_usd(self, size_bytes: float, seconds: float) -> float:
        """For all of an account's tables together, since the first GBs are free."""
        paid_gb = max(0.0, size_bytes / GB - self.storage_free_gb)
        return paid_gb * self.storage_gb_month * seconds / MONTH_S

    def restore_usd(self, size_bytes: float) -> float:
        return size_bytes / GB * self.restore_gb

    def invocations_usd(self, count: float) -> float:
        return count * self.lambda_million_requests / 1e6

    def duration_usd(self, seconds: float, memory_bytes: int) -> float:
        """For the time that a Lambda function runs."""
        return seconds * memory_bytes / GB * self.lambda_gb_second
