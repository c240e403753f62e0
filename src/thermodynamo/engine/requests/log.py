"""The log of recent requests. It is kept in memory, and bounded in count and in bytes."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from thermodynamo.engine.requests.action_shapes import ActionShapes
from thermodynamo.engine.requests.briefs import Brief, brief_of, expand
from thermodynamo.engine.requests.logged import LoggedRequest
from thermodynamo.engine.requests.record import RequestRecord
from thermodynamo.engine.requests.summary import summarize

MAX_REQUESTS = 2000
# The count bounds the bytes of small requests, so only the few large ones need adding up.
_SMALL_BYTES = 2048
MAX_LARGE_BYTES = 8 * 1024 * 1024


class RequestLog:
    """Requests are numbered from 1, in the order in which they ended."""

    def __init__(self) -> None:
        self.last_id = 0
        self.call_site: str | None = None  # Of the request under way, if it is from this process.
        # Each is given every request as it is logged, with its record, and so misses none.
        self.followers: list[Callable[[LoggedRequest, RequestRecord], None]] = []
        self._shapes = ActionShapes()
        self._kept: deque[LoggedRequest | Brief] = deque(maxlen=MAX_REQUESTS)
        self._large: deque[tuple[int, int]] = deque()  # The id and the bytes of each.
        self._large_bytes = 0

    def add(self, record: RequestRecord) -> None:
        if not (self.followers or self.call_site):
            brief, size_bytes = brief_of(record, self._shapes)
            if brief:
                self.keep(brief, size_bytes)
                return
        if record.operation:  # An unknown one has no name but what the caller made up.
            logged, size_bytes = summarize(record, self._shapes, self.call_site)
            self.keep(logged, size_bytes)
            for follower in self.followers:
                follower(logged, record)

    def keep(self, logged: LoggedRequest | Brief, size_bytes: int) -> None:
        self._kept.append(logged)
        self.last_id += 1
        if size_bytes > _SMALL_BYTES:
            self._count_large(size_bytes)

    def _count_large(self, size_bytes: int) -> None:
        """Drops the oldest requests until the large ones fit in their share of the bytes."""
        self._large.append((self.last_id, size_bytes))
        self._large_bytes += size_bytes
        while self._large_bytes > MAX_LARGE_BYTES:
            request_id, dropped_bytes = self._large.popleft()
            self._large_bytes -= dropped_bytes
            for _ in range(self.first_id, request_id + 1):
                self._kept.popleft()

    @property
    def first_id(self) -> int:
        """The id of the oldest request that is kept, or of the next one if none is."""
        return self.last_id + 1 - len(self._kept)

    def after(self, request_id: int) -> Iterator[tuple[int, LoggedRequest]]:
        """Those that are kept and came after this one, oldest first, each with its id."""
        skipped = max(0, request_id + 1 - self.first_id)
        kept = islice(self._kept, skipped, None)
        whole = (expand(each) if isinstance(each, tuple) else each for each in kept)
        return enumerate(whole, self.first_id + skipped)

    def forget_shapes(self) -> None:
        """Call it when the catalog is loaded again, and a space may become another table's."""
        self._shapes = ActionShapes()

    def clear(self) -> None:
        """Forgets the requests. Their ids are not used again."""
        self._kept.clear()
