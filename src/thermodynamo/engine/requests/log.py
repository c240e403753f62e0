"""The log of recent requests. It is kept in memory, and bounded in count and in bytes."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.engine.requests.summary import summarize

MAX_REQUESTS = 5000
MAX_BYTES = 16 * 1024 * 1024


class RequestLog:
    """Requests are numbered from 1, in the order in which they ended."""

    def __init__(self) -> None:
        self.last_id = 0
        self.call_site: str | None = None  # Of the request under way, if it is from this process.
        # Each is given every request as it is logged, with its record, and so misses none.
        self.followers: list[Callable[[LoggedRequest, RequestRecord], None]] = []
        self._shapes = ActionShapes()
        self._kept: deque[tuple[LoggedRequest, int]] = deque()  # Each with its size.
        self._kept_bytes = 0
        self._relayed: dict[int, int] = {}  # By router, the number of its latest request.

    def add(self, record: RequestRecord) -> None:
        if record.operation:  # An unknown one has no name but what the caller made up.
            sized = summarize(record, self._shapes)
            logged = sized[0]
            logged.call_site = self.call_site
            self._keep(sized)
            for follower in self.followers:
                follower(logged, record)

    def add_relayed(self, router: int, number: int, logged: LoggedRequest, size_bytes: int) -> None:
        """Logs a request that a fleet's router answered, once, however often it is replayed."""
        if number > self._relayed.get(router, 0):
            self._relayed[router] = number
            self._keep((logged, size_bytes))

    def _keep(self, sized: tuple[LoggedRequest, int]) -> None:
        kept = self._kept
        kept.append(sized)
        self.last_id += 1
        kept_bytes = self._kept_bytes + sized[1]
        while len(kept) > MAX_REQUESTS or kept_bytes > MAX_BYTES:
            kept_bytes -= kept.popleft()[1]
        self._kept_bytes = kept_bytes

    @property
    def first_id(self) -> int:
        """The id of the oldest request that is kept, or of the next one if none is."""
        return self.last_id + 1 - len(self._kept)

    def after(self, request_id: int) -> Iterator[tuple[int, LoggedRequest]]:
        """Those that are kept and came after this one, oldest first, each with its id."""
        skipped = max(0, request_id + 1 - self.first_id)
        later = islice(self._kept, skipped, None)
        return enumerate((logged for logged, _ in later), self.first_id + skipped)

    def clear(self) -> None:
        """Forgets the requests. Their ids are not used again."""
        self._kept.clear()
        self._kept_bytes = 0
