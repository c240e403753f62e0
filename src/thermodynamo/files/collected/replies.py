"""Sorts the JSON in saved files by the AWS call that each reply answers."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.cli_output import json_values, printed_time_us
from thermodynamo.files.collected.table import Gap
from thermodynamo.files.mistakes import mistake, quoted, read_at_most
from thermodynamo.files.templates.values import FileLine
from thermodynamo.quantities.sizes import format_size

T = TypeVar("T")

HEADER = "Collected"  # The member in which `collect` says what it asked for, and when.
FORMAT = 1
MOST_BYTES = 256 * 1024**2
# Each call, by a member that only its reply has.
CALLS = {
    HEADER: HEADER,
    "Table": "DescribeTable",
    "KeySchema": "DescribeTable",  # With `--query Table`.
    "TimeToLiveDescription": "DescribeTimeToLive",
    "ContinuousBackupsDescription": "DescribeContinuousBackups",
    "ScalableTargets": "DescribeScalableTargets",
    "ScalingPolicies": "DescribeScalingPolicies",
    "ScheduledActions": "DescribeScheduledActions",
    "ScalingActivities": "DescribeScalingActivities",
    "MetricDataResults": "GetMetricData",
    "Datapoints": "GetMetricStatistics",
    "ContributorInsightsStatus": "DescribeContributorInsights",
    "Contributors": "GetInsightRuleReport",
}


class Collection(msgspec.Struct, rename="pascal"):
    """What `collect` notes of its own run."""

    format: int
    time: str
    since: str
    until: str
    replies: int  # How many follow it, by which a file that lost its last lines is known.
    keys_masked: bool = False
    gaps: list[Gap] = []


class SavedReply(NamedTuple):
    """One reply from AWS, and where it was saved."""

    call: str
    body: dict[str, Any]
    place: FileLine

    def read(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.body, shape)
        except msgspec.ValidationError as error:
            raise self.mistake(f"This is not what {self.call} answers: {error}.") from None

    def time_us(self, time: Any) -> int:
        if (time_us := printed_time_us(time)) is None:
            cause = f"{quoted(str(time))} is not a time such as 2026-03-01T10:00:00+00:00."
            raise self.mistake(cause)
        return time_us

    def mistake(self, cause: str) -> ThermodynamoError:
        return self.place.mistake(cause)


def read_replies(path: Path) -> Iterator[SavedReply]:
    text = _text(path)
    if not text:
        raise mistake(path, 1, "The file is empty. The command that wrote it may have failed.")
    line, counted = 1, 0
    for position, bodies in json_values(path, text):
        line, counted = line + text.count("\n", counted, position), position
        for body in bodies:
            members = body if isinstance(body, dict) else ()
            if not (call := next((CALLS[each] for each in CALLS if each in members), None)):
                raise mistake(
                    path,
                    line,
                    "This is neither a file from `thermodynamo collect` nor the output of one of "
                    "the commands that `thermodynamo collect TABLE --commands` lists.",
                )
            yield SavedReply(call, body, FileLine(path, line))


def is_collected(path: Path) -> bool:
    """Whether a file starts as `collect`'s does, or as a reply from AWS, and not as a scenario."""
    data = read_at_most(path, 400)
    words = data.decode(json.detect_encoding(data), "replace").split('"')
    starts = (*CALLS, "Label", "Messages", "KeyLabels", "AttributeDefinitions", "TableName")
    return len(words) > 2 and words[0].strip("[ \t\r\n") == "{" and words[1] in starts


def _text(path: Path) -> str:
    data = read_at_most(path, MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise mistake(path, 1, f"This is over the limit of {format_size(MOST_BYTES)}.")
    try:
        return data.decode(json.detect_encoding(data)).rstrip()
    except UnicodeDecodeError as error:
        cause = "The file is cut off." if error.end == len(data) else "This is not UTF-8 text."
        raise mistake(path, data.count(b"\n", 0, error.start) + 1, cause) from None
