"""Whether DynamoDB lets an owner change capacity now. Each caller words the answer itself."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from thermodynamo.capacity.access import ACCESSES, Access
from thermodynamo.capacity.scaling.governor import Governor
from thermodynamo.capacity.settings import Settings
from thermodynamo.capacity.throughput import Throughput, lowers


class UpdateUnderWay(NamedTuple):
    done_us: int


class NoSwitchLeft(NamedTuple):
    """It has been switched to on demand as often as 24 hours allow."""


class NoDecreaseLeft(NamedTuple):
    decreases_today: int
    last_us: int
    next_us: int


class OverAccountQuota(NamedTuple):
    access: Access
    units: int  # That the account would have in all.
    quota: int


def deny_update(
    governor: Governor, after: Throughput, now_us: int
) -> UpdateUnderWay | NoSwitchLeft | NoDecreaseLeft | None:
    """Why a table or a global index may not be given this capacity, if it may not."""
    before, history = governor.resource.throughput, governor.resource.history
    if after.cold() == before.cold():  # Observed: warm throughput may be raised at any time.
        return None
    if governor.agenda.change is not None:
        return UpdateUnderWay(governor.agenda.change_us)
    if not governor.resource.settings.enforced:
        return None
    if after.on_demand and not before.on_demand and not history.may_become_on_demand(now_us):
        return NoSwitchLeft()
    if lowers(before, after) and (next_us := history.next_decrease_us(now_us)) > now_us:
        return NoDecreaseLeft(
            history.decreases_today(now_us), history.last_decrease_us or 0, next_us
        )
    return None


def deny_total(
    account: Iterable[Governor],
    before: Mapping[str | None, Throughput],
    after: Mapping[str | None, Throughput],
    settings: Settings,
) -> OverAccountQuota | None:
    """Whether an increase to one table and its indexes would pass the account's quota."""
    added = {a: _units(after.values(), a) - _units(before.values(), a) for a in ACCESSES}
    if not settings.enforced or max(added.values()) <= 0:
        return None
    everyone = [governor.coming for governor in account]
    for access, units in added.items():
        total = units + _units(everyone, access)
        if units > 0 and total > settings.quota_account_units:
            return OverAccountQuota(access, total, settings.quota_account_units)
    return None


def _units(throughputs: Iterable[Throughput], access: Access) -> int:
    return sum(each.of(access).provisioned or 0 for each in throughputs)
