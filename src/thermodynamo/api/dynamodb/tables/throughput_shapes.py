"""The members that set capacity, on a table or a global index, and AWS's rules for them."""

from typing import Annotated, Literal

from msgspec import Meta

from thermodynamo.api.shapes import Shape
from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import ON_DEMAND_WARM_UNITS, Throughput
from thermodynamo.items.errors import LimitExceededException, ValidationException, invalid_parameter

BillingMode = Literal["PROVISIONED", "PAY_PER_REQUEST"]
_Units = Annotated[int, Meta(ge=1)]
NO_MAXIMUM = -1


class ProvisionedThroughput(Shape, kw_only=True):
    write_capacity_units: _Units
    read_capacity_units: _Units


class OnDemandThroughput(Shape, kw_only=True):
    max_read_request_units: int | None = None
    max_write_request_units: int | None = None

    def given(self) -> dict[Access, int]:
        return _given(self.max_read_request_units, self.max_write_request_units)


class WarmThroughput(Shape, kw_only=True):
    read_units_per_second: int | None = None
    write_units_per_second: int | None = None

    def given(self) -> dict[Access, int]:
        return _given(self.read_units_per_second, self.write_units_per_second)


def _given(read: int | None, write: int | None) -> dict[Access, int]:
    pairs = zip(ACCESSES, (read, write), strict=True)
    return {access: units for access, units in pairs if units is not None}


class HasThroughput(Shape, kw_only=True):
    provisioned_throughput: ProvisionedThroughput | None = None
    on_demand_throughput: OnDemandThroughput | None = None
    warm_throughput: WarmThroughput | None = None

    def maximums(self) -> dict[Access, int]:
        return self.on_demand_throughput.given() if self.on_demand_throughput else {}

    def warm_units(self) -> dict[Access, int]:
        return self.warm_throughput.given() if self.warm_throughput else {}


def read_throughput(
    request: HasThroughput,
    current: Throughput | None,
    on_demand: bool,
    index_name: str | None,
    settings: Settings,
) -> Throughput:
    """The capacity that a request asks for. `current` is None for a new table or index.

    The caller has checked that provisioned units are given if, and only if, they may be.
    """
    throughput = (current or Throughput()).in_mode(on_demand)
    if given := request.provisioned_throughput:
        for access, units in _given(given.read_capacity_units, given.write_capacity_units).items():
            _check_quota(f"{access.title()}CapacityUnits", units, index_name, settings)
            throughput = throughput.changed(access, provisioned=units)

    owner = "table" if index_name is None else f"index {index_name}"
    for access, units in request.maximums().items():
        member = f"Max{access.title()}RequestUnits for OnDemandThroughput"
        if not on_demand:
            raise invalid_parameter(
                f"{member} cannot be specified when {'the ' if current else ''}table BillingMode "
                "is PROVISIONED"
            )
        if units < 1 and not (current and units == NO_MAXIMUM):
            raise invalid_parameter(f"Requested {member} for {owner} is outside of valid range")
        _check_quota(member, units, index_name, settings)
        throughput = throughput.changed(access, maximum=None if units == NO_MAXIMUM else units)

    for access, units in request.warm_units().items():
        member, allowance = (
            f"{access.title()}UnitsPerSecond for WarmThroughput",
            throughput.of(access),
        )
        for least, name in (
            (allowance.warm, "current WarmThroughput, decreasing WarmThroughput is not supported"),
            (allowance.provisioned or 0, f"{access.title()}CapacityUnits of ProvisionedThroughput"),
            (on_demand * ON_DEMAND_WARM_UNITS[access], "initial throughput for OnDemand"),
        ):
            if least and units < least:
                raise invalid_parameter(f"Requested {member} for {owner} is lower than {name}")
        _check_quota(member, units, index_name, settings)
        throughput = throughput.changed(access, warm=units)
    return throughput


def _check_quota(member: str, units: int, index_name: str | None, settings: Settings) -> None:
    if index_name is None and units > 10**12:  # Observed: an index has only its quota.
        shown = min(units, 2**63 - 1)
        raise ValidationException(f"Given value {shown} for {member} is out of bounds")
    if units > settings.quota_table_units:
        where, kind = ("", "table") if index_name is None else (f" for index {index_name}", "index")
        raise LimitExceededException(
            f"The requested {member}{where}, {units}, is above the per {kind} maximum for the "
            f"account. Per table maximum: {settings.quota_table_units}. Serve with "
            "--set quota.table_units=N to raise it."
        )


def no_units_on_demand(index_name: str | None = None) -> ValidationException:
    where = "" if index_name is None else f"for index: {index_name} "
    return invalid_parameter(
        f"Neither ReadCapacityUnits nor WriteCapacityUnits can be specified {where}when "
        "BillingMode is PAY_PER_REQUEST"
    )
