"""A table's class, TTL, region, replicas, backups and stream, read and written."""

import re
from typing import Any, get_args

from msgspec.structs import replace

from thermodynamo.capacity.description import INFREQUENT_ACCESS, TableDescription, ViewType
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.quantities.durations import DAY_US, SECOND_US, exact_duration

OPTION_KEYS = ("class", "ttl", "region", "replicas", "pitr", "backups", "stream", "stream_readers")
_CLASSES = {"standard": "STANDARD", "infrequent-access": INFREQUENT_ACCESS}
_VIEWS: dict[str, ViewType] = {each.lower().replace("_", "-"): each for each in get_args(ViewType)}
_REGION = re.compile(r"[a-z]{2,4}(-[a-z]{1,20}){1,2}-[0-9]{1,2}")
_UNKNOWN_REGION = "unknown"
_OFF, _ON = ("false", "no", "off", "none"), ("true", "yes", "on")
_RECOVERY_DAYS = 35
_LONGEST_TTL_US = 36_500 * DAY_US


def with_options(fields: Fields, table: TableDescription) -> TableDescription:
    table = replace(
        table,
        table_class=fields.read("class", _class, table.table_class),
        ttl_us=fields.read("ttl", _ttl_us, table.ttl_us),
        region=fields.read("region", _region, table.region),
        recovery_days=fields.read("pitr", _recovery_days, table.recovery_days),
        backups=fields.read("backups", lambda each: each.whole(0, 100_000), table.backups),
        stream_view=fields.read("stream", _view, table.stream_view),
        stream_readers=fields.read("stream_readers", lambda each: each.whole(0, 100), 0),
    )
    if table.stream_readers and table.stream_view is None:
        raise fields["stream_readers"].mistake(f"{table.name} has no stream. Add `stream: true`.")
    if "replicas" in fields:
        return replace(table, replicas=_replicas(fields["replicas"], table.region))
    return table


def written_options(table: TableDescription) -> dict[str, Any]:
    """The keys that `with_options` reads back, without those that have their defaults."""
    views = {view: name for name, view in _VIEWS.items()}
    options = {
        "class": table.table_class == INFREQUENT_ACCESS and "infrequent-access",
        "ttl": table.ttl_us and exact_duration(table.ttl_us),
        "region": table.region,
        "replicas": [each or _UNKNOWN_REGION for each in table.replicas],
        "pitr": table.recovery_days and f"{table.recovery_days}d",
        "backups": table.backups,
        "stream": table.stream_view and views[table.stream_view],
        "stream_readers": table.stream_readers,
    }
    return {key: value for key, value in options.items() if value}


def _class(node: YamlNode) -> str:
    return _CLASSES[node.choice("class", _CLASSES)]


def _ttl_us(node: YamlNode) -> int | None:
    return None if node.text().lower() in _OFF else node.duration_us(SECOND_US, _LONGEST_TTL_US)


def _region(node: YamlNode) -> str:
    if not _REGION.fullmatch(node.text()):
        raise node.must_be("a region such as eu-west-1")
    return node.text()


def _replicas(node: YamlNode, own_region: str | None) -> tuple[str | None, ...]:
    regions: list[str | None] = []
    for entry in node.items():
        region = None if entry.text() == _UNKNOWN_REGION else _region(entry)
        if region and region in (own_region, *regions):
            raise entry.mistake(f"The table is in {region} already. List each other region once.")
        regions.append(region)
    return tuple(regions)


def _recovery_days(node: YamlNode) -> int | None:
    text = node.text().lower()
    if text in (*_ON, *_OFF):
        return _RECOVERY_DAYS if text in _ON else None
    return node.duration_us(DAY_US, _RECOVERY_DAYS * DAY_US) // DAY_US


def _view(node: YamlNode) -> ViewType | None:
    text = node.text().lower()
    if text in (*_ON, *_OFF):
        return "NEW_AND_OLD_IMAGES" if text in _ON else None
    return _VIEWS[node.choice("view", _VIEWS)]
