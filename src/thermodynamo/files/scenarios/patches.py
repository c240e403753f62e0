"""A change to a scenario as a JSON Merge Patch (RFC 7386) on the file that it was read from."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.files.scenarios.document import read_document
from thermodynamo.files.scenarios.tables import starting_partitions
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.files.yaml_fields import Origin, YamlNode, load
from thermodynamo.files.yaml_nodes import compose
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import ByPartition, Scenario, Source
from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import parse_duration_us

_S = TypeVar("_S", bound=Source)
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

# The keys of a mapping under these are names that the user chose.
NAMING = frozenset({"tables", "indexes", "traffic", "functions", "consumers"})
# A mapping under any other key is one value. A patch gives it whole.
SECTIONS = NAMING | {"model", "values"}


def merged(document: Any, patch: Any) -> Any:
    """A document with a merge patch applied. Neither is changed."""
    if not isinstance(patch, dict):
        return patch
    members = dict(document) if isinstance(document, dict) else {}
    for name, value in patch.items():
        if value is None:
            members.pop(name, None)
        else:
            members[name] = merged(members.get(name), value)
    return members


class ScenarioFile(NamedTuple):
    """A scenario's file, which can be read again with a patch."""

    path: Path
    data: bytes
    document: Json  # With its aliases and merge keys written out.
    overrides: Mapping[str, str]  # Settings, which win over the file's and over any patch.

    @classmethod
    def open(
        cls,
        path: Path,
        overrides: Mapping[str, str] = {},
        on_input: Callable[[Path], None] = lambda path: None,
    ) -> tuple["ScenarioFile", Scenario]:
        """Reads it only once, since it may be a pipe. `on_input` gets each file that is read."""
        root = load(path, on_input)
        scenario = read_document(root, overrides)
        return cls(path, root.origin.data, root.plain(), dict(overrides)), scenario

    @property
    def named_settings(self) -> set[str]:
        """The settings that the file or its overrides give a value."""
        return {*self.overrides, *(self.document.get("model") or ())}

    def with_settings(self, settings: Mapping[str, str]) -> "ScenarioFile":
        return self._replace(overrides={**self.overrides, **settings})

    def read(self, patch: Json) -> Scenario:
        """The scenario that the file would give with this patch."""
        text = yaml.dump(merged(self.document, patch), Dumper=_DUMPER, sort_keys=False)
        root = compose(self.path, text.encode(), limits.DEPTH, limits.NODES)
        assert root is not None
        origin = Origin(self.path, lambda path: None)
        return read_document(YamlNode(origin, root, "A scenario", 1), self.overrides)


def scenario_patch(before: Scenario, after: Scenario, document: Json | None = None) -> Json:
    """What turns a file that gives `before` into one that gives `after`.

    `document` is that file's content. By default it is what `scenario_document` writes.
    """
    old, new = scenario_document(before), scenario_document(_refitted(after))
    given = old if document is None else document
    if old.get("actions") != new.get("actions") and "actions" in new:
        # A patch replaces a list whole, so the actions that stay keep the file's spelling.
        own = sorted(given.get("actions") or [], key=lambda a: parse_duration_us(str(a["at"])))
        spelled = dict(zip(map(repr, old.get("actions", [])), own, strict=True))
        new["actions"] = [spelled.get(repr(each), each) for each in new["actions"]]
    patch = _difference(given, old, new, naming=False)
    for name, table in before.tables.items():
        if after.tables[name] != table:
            changes = patch.get("tables", {}).get(name, {})
            _complete(changes, given["tables"][name], table, after.tables[name])
            if changes:
                patch.setdefault("tables", {})[name] = changes
    return patch


def _difference(given: Json, old: Json, new: Json, *, naming: bool) -> Json:
    """`old` and `new` are written in full. `given` is `old` as the file spells it."""
    patch: Json = {}
    for name in {**old, **new}:
        own, was, now = given.get(name), old.get(name), new.get(name)
        # Warm throughput is no longer written once capacity has passed it, but it still holds.
        if was == now or (name == "warm" and not naming and _is_within(now, was)):
            continue
        if now is None:
            patch |= {name: None} if name in given else {}
        elif isinstance(now, dict) and (naming or name in SECTIONS):
            of_names = name in NAMING and not naming
            if inner := _difference(own or {}, was or {}, now, naming=of_names):
                patch[name] = inner
        else:
            patch[name] = _whole(own, was, now)
    return patch


def _is_within(part: Json | None, whole: Json | None) -> bool:
    return (part or {}).items() <= (whole or {}).items()


def _whole(own: Any, was: Any, now: Any) -> Any:
    """One value, in the file's own spelling where it has only gained or changed some keys."""
    if not (isinstance(own, dict) and isinstance(now, dict)):
        return now
    if isinstance(was, dict):
        changed = {key: now.get(key) for key in {**was, **now} if was.get(key) != now.get(key)}
        if changed.keys() & was.keys() <= own.keys() and "start" not in own:
            now = {key: each for key, each in (own | changed).items() if each is not None}
    return dict.fromkeys(own) | {key: _whole(own.get(key), None, now[key]) for key in now}


def _complete(patch: Json, given: Json, before: TableDescription, after: TableDescription) -> None:
    """Adds what a table's patch needs because of keys that `scenario_document` never writes."""
    if after.on_demand and not before.on_demand and given.keys() & {"from", "billing"}:
        patch["billing"] = "on-demand"
    for index, resource in after.resources.items():
        own = (given.get("indexes") or {}).get(index) or {} if index else given
        least = resource.throughput.cold().warmed().partitions()
        if isinstance(own, dict) and float(own.get("partitions", least)) < least:
            part = patch.setdefault("indexes", {}).setdefault(index, {}) if index else patch
            part["partitions"] = least


def _refitted(scenario: Scenario) -> Scenario:
    """`by_partition` needs a weight for each partition, and a change may have added some."""

    def refitted(source: _S) -> _S:
        count = starting_partitions(scenario.tables[source.table].resources[None])
        values = {
            name: ByPartition(_resliced(spec.shares, count))
            for name, spec in source.values.items()
            if isinstance(spec, ByPartition) and len(spec.shares) != count
        }
        return replace(source, values=source.values | values)

    return replace(
        scenario,
        traffic={name: refitted(each) for name, each in scenario.traffic.items()},
        functions={name: refitted(each) for name, each in scenario.functions.items()},
    )


def _resliced(shares: tuple[float, ...], count: int) -> tuple[float, ...]:
    """The shares of `count` equal slices of the hashes, from those of other equal slices."""

    def below(edge: int) -> float:
        whole, part = divmod(edge * len(shares), count)
        return sum(shares[:whole]) + (shares[whole] * part / count if part else 0)

    return tuple(below(each + 1) - below(each) for each in range(count))
