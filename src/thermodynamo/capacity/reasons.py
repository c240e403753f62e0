"""Why a request was throttled, in the terms of AWS's `ThrottlingReasons`."""

from enum import StrEnum
from typing import NamedTuple

from thermodynamo.capacity.access import ACCESSES, Access


class Cause(StrEnum):
    """The kind of limit that was met. Its value is the ending of AWS's reason."""

    PROVISIONED = "ProvisionedThroughputExceeded"
    KEY_RANGE = "KeyRangeThroughputExceeded"
    ACCOUNT = "AccountLimitExceeded"
    MAX_ON_DEMAND = "MaxOnDemandThroughputExceeded"


class Reason(NamedTuple):
    """As text it is AWS's name, such as `IndexWriteKeyRangeThroughputExceeded`."""

    of_index: bool
    access: Access
    cause: Cause

    def __str__(self) -> str:
        return f"{'Index' if self.of_index else 'Table'}{self.access.title()}{self.cause}"


REASONS = [Reason(of, access, c) for of in (False, True) for access in ACCESSES for c in Cause]
