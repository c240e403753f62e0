"""Target tracking for the reads or the writes of one table or index. Part of the stored format.

Documented: it sees only consumed units, by the minute, so a throttled table climbs in steps. It
scales up after 2 minutes above the target, and down after 15 that are 20 points below it.
"""

from math import ceil
from typing import Literal

from msgspec import Struct

from thermodynamo.capacity.description import Scaling
from thermodynamo.quantities.durations import SECOND_US

_MINUTES_HIGH = 2
MINUTES_LOW = 15
_LOW_MARGIN_PERCENT = 20
MAX_ACTIVITIES = 50

Alarm = Literal["AlarmHigh", "AlarmLow", "ProvisionedCapacityHigh", "ProvisionedCapacityLow"]


class Policy(Struct, frozen=True):
    name: str
    target_percent: float
    created_us: int = 0
    out_cooldown_s: int | None = None
    in_cooldown_s: int | None = None
    disable_in: bool | None = None

    def thresholds(self, capacity: int) -> tuple[float, float]:
        """The units in a minute above which `AlarmHigh` counts it, and below which `AlarmLow`."""
        low_percent = self.target_percent - _LOW_MARGIN_PERCENT
        return capacity * 60 * self.target_percent / 100, capacity * 60 * low_percent / 100


class Activity(Struct):
    """A change of capacity, from the alarm that called for it. With none, the range did."""

    alarm: Alarm | None
    policy_name: str | None
    units: int
    cause: str
    start_us: int
    end_us: int
    failure: str | None = None


class Scaler(Struct):
    minimum: int
    maximum: int
    registered_us: int = 0
    policy: Policy | None = None
    role_arn: str | None = None
    suspended: frozenset[str] = frozenset()  # The members of AWS's `SuspendedState` that are true.
    minutes: list[float] = []  # Units consumed in each, since capacity last changed.
    pending: Activity | None = None
    activities: list[Activity] = []
    scaled_out_us: int | None = None
    scaled_in_us: int | None = None
    blocked_us: int = 0  # The budget of decreases has none before this.

    @classmethod
    def of(cls, scaling: Scaling, now_us: int) -> "Scaler":
        scaler = cls(scaling.minimum, scaling.maximum, now_us, suspended=scaling.suspended)
        if scaling.target_percent is not None:
            name, cooldowns_s = (
                scaling.policy_name or "policy",
                (scaling.out_cooldown_s, scaling.in_cooldown_s),
            )
            scaler.policy = Policy(
                name, scaling.target_percent, now_us, *cooldowns_s, scaling.disable_in
            )
        return scaler

    def scaling(self) -> Scaling:
        if (policy := self.policy) is None:
            return Scaling(self.minimum, self.maximum, None, suspended=self.suspended)
        return Scaling(
            self.minimum,
            self.maximum,
            policy.target_percent,
            policy.out_cooldown_s,
            policy.in_cooldown_s,
            bool(policy.disable_in),
            self.suspended,
            policy_name=policy.name,
        )

    def clamp(self, units: int) -> int:
        return max(self.minimum, min(self.maximum, units))

    def add_minute(self, consumed: float) -> None:
        # With no policy, idle minutes go uncounted, so the rest would not be consecutive.
        self.minutes = [*self.minutes, consumed][-MINUTES_LOW:] if self.policy else []

    def decide(self, capacity: int, now_us: int) -> tuple[Alarm, int, str] | None:
        """The alarm that calls for a change now, the new capacity, and why."""
        policy, minutes = self.policy, self.minutes
        if policy is None or self.pending is not None:
            return None
        high, low = policy.thresholds(capacity)
        recent, all_there = minutes[-_MINUTES_HIGH:], len(minutes) == MINUTES_LOW
        if len(recent) == _MINUTES_HIGH and min(recent) > high:
            units = self._units_for(policy, recent[-1])
            cooling = _is_cooling(self.scaled_out_us, policy.out_cooldown_s, now_us)
            if (
                units > capacity
                and not cooling
                and "DynamicScalingOutSuspended" not in self.suspended
            ):
                return "AlarmHigh", units, self._why(policy, recent, "above")
        if all_there and (max(minutes) < low or not any(minutes)) and self._scales_in(policy):
            # Assumed: it keeps enough for the busiest of those minutes.
            units = self._units_for(policy, max(minutes))
            cooling = _is_cooling(self.scaled_in_us, policy.in_cooldown_s, now_us)
            if units < capacity and not cooling:
                return "AlarmLow", units, self._why(policy, minutes, "well below")
        if all_there and (units := self.clamp(capacity)) != capacity:
            alarm: Alarm = (
                "ProvisionedCapacityHigh" if units < capacity else "ProvisionedCapacityLow"
            )
            return alarm, units, self.out_of_range()
        return None

    def out_of_range(self) -> str:
        return f"it was outside the range of {self.minimum:,} to {self.maximum:,}"

    def is_at_rest(self, capacity: int) -> bool:
        """Whether idle minutes could change nothing more."""
        if self.policy is None:
            return True
        settled = self.minimum if self._scales_in(self.policy) else self.clamp(capacity)
        return capacity == settled and not any(self.minutes[-1:])

    def _scales_in(self, policy: Policy) -> bool:
        return not policy.disable_in and "DynamicScalingInSuspended" not in self.suspended

    def _units_for(self, policy: Policy, consumed_in_minute: float) -> int:
        return self.clamp(ceil(consumed_in_minute * 100 / (60 * policy.target_percent)))

    def _why(self, policy: Policy, minutes: list[float], relation: str) -> str:
        return (
            f"it used {sum(minutes) / len(minutes) / 60:,.1f} a second for {len(minutes)} minutes, "
            f"{relation} the target of {policy.target_percent:g}%"
        )


def _is_cooling(scaled_us: int | None, cooldown_s: int | None, now_us: int) -> bool:
    return scaled_us is not None and now_us < scaled_us + (cooldown_s or 0) * SECOND_US
