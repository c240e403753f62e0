"""Makes `collect`'s calls, and gives the lines of its file: a header, then each reply from AWS."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from msgspec import json

from thermodynamo.collect import calls
from thermodynamo.collect.account import Account, CallFailedError
from thermodynamo.collect.calls import AwsCall
from thermodynamo.collect.window import CollectionWindow, read_window
from thermodynamo.errors import NotFoundError
from thermodynamo.files.collected.replies import FORMAT, HEADER, Collection
from thermodynamo.files.collected.table import Gap
from thermodynamo.quantities.durations import MINUTE_US, date_us, format_time

_Reply = dict[str, Any]


class Gathering:
    """One run of `collect`. A call that fails leaves a gap, and the others are still made."""

    window: CollectionWindow

    def __init__(self, account: Account, table: str, *, mask_keys: bool) -> None:
        self.table = table
        self.indexes: list[str] = []
        self.gaps: dict[str, Gap] = {}  # By call, with the first failure of each.
        self.has_keys = False
        self._account = account
        self._masks: dict[str, str] | None = {} if mask_keys else None
        self._replies: list[bytes] = []

    def run(self, since: str, until: str | None, on_progress: Callable[[float], None]) -> None:
        described = self._describe()
        self.indexes = [each["IndexName"] for each in described.get("GlobalSecondaryIndexes", ())]
        self.window = window = read_window(since, until, self._account.now_us)
        if created := described.get("CreationDateTime"):
            # Earlier metrics are those of a deleted table that had this name.
            created_us = date_us(created) // MINUTE_US * MINUTE_US
            if window.since_us < created_us <= window.until_us:
                until_us = max(window.until_us, created_us + 1)
                self.window = window = CollectionWindow(created_us, until_us, window.now_us)
        pending = list(calls.settings_and_metrics(self.table, self.indexes, window))
        for index in (None, *self.indexes):
            for reply in self._make(calls.describe_insights(self.table, index)):
                for rule in reply.get("ContributorInsightsRuleList", ()):
                    pending += [calls.key_report(rule, span) for span in window.key_spans()]
        for done, call in enumerate(pending):
            on_progress(done / len(pending))
            self._make(call)

    def lines(self) -> Iterator[bytes]:
        """The file, which is a JSON list with one reply to a line."""
        window = self.window
        run = Collection(
            format=FORMAT,
            time=format_time(window.now_us),
            since=format_time(window.since_us),
            until=format_time(window.until_us),
            replies=len(self._replies),
            keys_masked=self._masks is not None,
            gaps=list(self.gaps.values()),
        )
        yield b"[" + json.encode({HEADER: run})
        yield from (b",\n" + reply for reply in self._replies)
        yield b"]\n"

    def _describe(self) -> _Reply:
        try:
            [reply] = self._account.pages(calls.describe_table(self.table))
        except CallFailedError as error:
            if error.code == "ResourceNotFoundException":
                raise NotFoundError(
                    f"There is no table {self.table} in {self._account.region}. Check --region "
                    "and --profile."
                ) from None
            if not error.code.startswith("AccessDenied"):
                raise
            self.gaps["DescribeTable"] = Gap("DescribeTable", str(error))
            return {}
        self._replies.append(json.encode(reply))
        return dict(reply["Table"])

    def _make(self, call: AwsCall) -> list[_Reply]:
        try:
            pages = self._account.pages(call)
        except CallFailedError as error:
            self.gaps.setdefault(call.operation, Gap(call.operation, str(error)))
            return []
        for page in pages:
            for result in page.get("MetricDataResults", ()):
                result["Timestamps"] = list(map(_seconds, result["Timestamps"]))
            if call.operation == "GetInsightRuleReport":
                page |= {name: call.parameters[name] for name in ("RuleName", "Period")}
                for contributor in page.setdefault("Contributors", []):
                    self._add_contributor(contributor)
            self._replies.append(json.encode(page))
        return pages

    def _add_contributor(self, contributor: _Reply) -> None:
        self.has_keys = True
        for point in contributor["Datapoints"]:
            point["Timestamp"] = _seconds(point["Timestamp"])
        if (masks := self._masks) is not None:
            # Numbered, as a hash of a key that is an email address or an id could be reversed.
            keys = contributor["Keys"]
            contributor["Keys"] = [masks.setdefault(key, f"key-{len(masks) + 1}") for key in keys]


def _seconds(time: datetime) -> int:
    """Unix time, which the AWS CLI may print too, takes a third of the room of ISO 8601."""
    return int(time.timestamp())
