"""Searches, with the quick screen, for the cheapest provisioned capacity of a table or an index."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil, inf, sqrt
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from thermodynamo.capacity.access import ACCESSES, WRITE, Access
from thermodynamo.capacity.description import ResourceDescription, Scaling
from thermodynamo.capacity.prices import MONTH_S, Prices
from thermodynamo.capacity.settings import Settings
from thermodynamo.plan.demand import Demand
from thermodynamo.plan.screen import Task, screen
from thermodynamo.plan.surges import Surges, Window, scheduled

_LEAST_TARGET, _MOST_TARGET = 20, 90  # Percent, documented.
_TOLERANCE = 1.002  # Of the demand, for what the screen and a forecast may differ by.
_FIRST_MINUTES = 3
_LAST_MINUTES = 15
_COARSE = 1.12  # How nearly a minimum is found for each target, before the best is refined.
_STRIDES = ((1.12, 5), (1.05, 2), (1.02, 1))  # Of units, and of the target's points.
_MOST_MOVES = 4  # With each stride.
_WORTHWHILE = 0.999


class Provision(NamedTuple):
    """The capacity of the reads, or the writes, of a table or an index."""

    minimum: int
    maximum: int  # The same as the minimum for fixed capacity.
    target: int = 70  # Percent.
    first_units_per_s: float = 0  # The demand that it starts with.
    windows: tuple[Window, ...] = ()
    lift: float = 1  # The minimum in a window, as a multiple of that window's peak.

    def given_to(self, resource: ResourceDescription, access: Access) -> ResourceDescription:
        low, high = self.minimum, self.maximum
        start = max(low, min(high, ceil(self.first_units_per_s * 100 / self.target)))
        scaling = {name: each for name, each in resource.scaling.items() if name != access}
        if low < high:
            actions = tuple(scheduled(list(self.windows), self.lift, low, high))
            scaling[access] = Scaling(low, high, float(self.target), scheduled=actions)
        throughput = resource.throughput.changed(access, provisioned=start, maximum=None)
        return replace(resource, throughput=throughput, scaling=scaling)

    def at_least(self, units: int) -> "Provision":
        if units >= self.maximum and units > self.minimum:
            return Provision(units, units)
        return self._replace(minimum=max(self.minimum, units))

    def raised(self, times: float, most: int) -> "Provision":
        """With more to spare in every way."""
        return self._replace(
            minimum=min(most, ceil(self.minimum * times)),
            maximum=min(most, ceil(self.maximum * times)),
            target=max(_LEAST_TARGET, round(self.target / times)),
            lift=self.lift * times,
        )


class Provisions(NamedTuple):
    """The capacity of a table or an index, and its month's cost by the screen."""

    by_access: dict[Access, Provision]
    usd: float


class Search:
    """For one table or index. It pickles, so that a worker process can run it."""

    def __init__(
        self,
        resource: ResourceDescription,
        demand: Mapping[Access, Demand],
        *,
        may_fail: Mapping[Access, float],
        headroom: float,
        settings: Settings,
        prices: Prices,
        start_us: int,
    ) -> None:
        if headroom:  # It will be pre-warmed for whatever maximum is chosen.
            warm = resource.throughput.changed(WRITE, warm=settings.quota_table_units)
            resource = replace(resource, throughput=warm)
        self._resource, self._settings, self._prices = resource, settings, prices
        self._start_us, self._most = start_us, settings.quota_table_units
        self._tasks: dict[Access, Task] = {}
        self._windows: dict[Access, tuple[Window, ...]] = {}
        for access, (units, items) in demand.items():
            surges = Surges(units, start_us)
            self._windows[access] = tuple(surges.windows)
            times, lost = (1 + headroom) * _TOLERANCE, may_fail[access] / (items or 1)
            lasting = fmean(units[-_LAST_MINUTES:]) * (times - lost) / 60
            self._tasks[access] = Task(
                surges.at_any_hour() if headroom else units,
                times,
                lost * sum(units),
                min(self._most, ceil(lasting)),
            )
        self._tried: dict[object, float] = {}
        self._best = Provisions({}, inf)

    def __call__(self) -> tuple[Provisions, Provisions]:
        """The cheapest found with auto scaling, and the cheapest that is fixed."""
        least = {access: self._least_fixed(access) for access in ACCESSES}
        by_access = {access: Provision(units, units) for access, units in least.items()}
        fixed = self._best = Provisions(by_access, sum(map(self._usd, least, least.values())))
        dearer, cheaper = sorted(ACCESSES, key=lambda each: -self._usd(each, least[each]))
        for access in (dearer, cheaper):
            for windows in dict.fromkeys([self._windows[access], ()]):
                self._try_targets(access, least[access], windows)
            self._refine(access, _STRIDES)
        if self._best.by_access[cheaper] != by_access[cheaper]:  # It now takes some decreases.
            self._refine(dearer, _STRIDES[1:])
        return self._best, fixed

    def _usd(self, access: Access, units: float) -> float:
        return self._prices.provisioned_usd(access, units, MONTH_S)

    def _screen(
        self, provisions: Mapping[Access, Provision], accesses: list[Access]
    ) -> dict[Access, float] | None:
        resource = self._resource
        for access, each in provisions.items():
            resource = each.given_to(resource, access)
        tasks = {access: self._tasks[access] for access in accesses}
        return screen(resource, tasks, self._settings, self._start_us)

    def _least_fixed(self, access: Access) -> int:
        """The least that bears the demand, and is no less than the mean that it must serve."""
        task = self._tasks[access]
        mean = (sum(task.units) * task.times - task.may_lose) / len(task.units)
        low, high = (
            max(1, task.lasting, min(self._most, ceil(units / 60)))
            for units in (mean, max(task.units) * task.times)
        )
        return _least(
            low, high, 1.003, lambda n: bool(self._screen({access: Provision(n, n)}, [access]))
        )

    def _try(self, access: Access, provision: Provision) -> float:
        """The cost with this in place of the best so far, which it replaces if it is cheaper."""
        provisions = self._best.by_access | {access: provision}
        if (key := tuple(provisions.values())) not in self._tried:
            means = {name: float(each.minimum) for name, each in provisions.items()}
            moving = [n for n, each in provisions.items() if n == access or each[0] < each[1]]
            found = self._screen(provisions, moving)
            usd = sum(map(self._usd, means, (means | found).values())) if found else inf
            self._tried[key] = usd
            if usd < self._best.usd * _WORTHWHILE:
                self._best = Provisions(provisions, usd)
        return self._tried[key]

    def _try_targets(self, access: Access, fixed: int, windows: tuple[Window, ...]) -> None:
        """For each target from the highest, finds the least minimum that bears the demand."""
        task = self._tasks[access]
        first = max(task.units[:_FIRST_MINUTES]) / 60
        idlest = max(1, min(fixed, int(min(task.units) / 60)))
        # The fixed capacity counts on a full burst, which auto scaling does not leave.
        top = max(fixed, min(self._most, ceil(max(task.units) * task.times / 60)))
        low = fixed
        for target in range(_MOST_TARGET, _LEAST_TARGET, -10):
            each = Provision(idlest, top, target, first, windows, task.times)

            def bears(minimum: int, each: Provision = each) -> bool:
                return self._try(access, each._replace(minimum=minimum)) < inf

            low = _least(idlest, low, _COARSE, bears)
            self._try(access, each._replace(minimum=low, maximum=fixed))
            if low == idlest:  # A lower target could only cost more.
                break

    def _refine(self, access: Access, strides: tuple[tuple[float, int], ...]) -> None:
        """Moves to any cheaper neighbour of the best, by ever smaller strides."""
        for stride in strides:
            for _ in range(_MOST_MOVES):
                before = self._best
                for each in self._neighbours(before.by_access[access], *stride):
                    self._try(access, each)
                if self._best is before:
                    break

    def _neighbours(self, now: Provision, times: float, points: int) -> Iterator[Provision]:
        if now.minimum == now.maximum:
            return
        lower, higher = (
            max(1, int(now.minimum / times)),
            min(now.maximum, ceil(now.minimum * times)),
        )
        keener = min(_MOST_TARGET, now.target + points)
        yield now._replace(minimum=lower)
        yield now._replace(minimum=higher)  # It saves decreases for when they are worth more.
        yield now._replace(target=keener)
        yield now._replace(minimum=higher, target=keener)
        yield now._replace(minimum=lower, target=max(_LEAST_TARGET, now.target - points))
        yield now._replace(maximum=max(now.minimum + 1, int(now.maximum / times)))
        if now.windows:
            yield now._replace(lift=now.lift / times)


def _least(low: int, high: int, within: float, bears: Callable[[int], bool]) -> int:
    """The least number from `low` that bears, to `within` a factor. `high` is taken to bear."""
    if low >= high or bears(low):
        return min(low, high)
    while high > max(low + 1, low * within):
        middle = min(high - 1, max(low + 1, round(sqrt(max(low, high / 16) * high))))
        low, high = (low, middle) if bears(middle) else (middle, high)
    return high
