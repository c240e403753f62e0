"""Why a request was throttled, in the terms of AWS's `ThrottlingReasons`."""

from enum import StrEnum


class Cause(StrEnum):
    """The kind of limit that was met. Its value is the ending of AWS's reason."""

    PROVISIONED = "ProvisionedThroughputExceeded"
    KEY_RANGE = "KeyRangeThroughputExceeded"
    ACCOUNT = "AccountLimitExceeded"
    MAX_ON_DEMAND = "MaxOnDemandThroughputExceeded"
