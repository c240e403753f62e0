"""What a router says when a request fails: the cause to its log, and none of it to the caller."""

import logging

from thermodynamo.errors import StoreError
from thermodynamo.items.errors import InternalServerError
from thermodynamo.wire.messages import Reply, api_error

_log = logging.getLogger("thermodynamo")


class Failures:
    def __init__(self) -> None:
        self._logged = ""

    def report(self, error: Exception) -> Reply:
        """Logs the cause, unless it repeats the last, and returns a 500, which SDKs retry.

        The cause may name PostgreSQL's host, database and user, or quote another caller's data.
        """
        is_bug = not isinstance(error, StoreError)
        if repr(error) != self._logged:
            self._logged = repr(error)
            summary = "Please report this bug in Thermodynamo." if is_bug else error
            _log.error("%s", summary, exc_info=error if is_bug else None)
        problem = "Internal server error" if is_bug else "The store cannot be used"
        return api_error(InternalServerError(f"{problem}. The router's log has the cause."))

    def clear(self) -> None:
        """Call it after a success, so that a failure which comes back is logged again."""
        self._logged = ""
