"""The values that a source gives to key attributes."""

from collections.abc import Mapping

from msgspec.structs import replace

from thermodynamo.capacity.description import TableDescription
from thermodynamo.files.mistakes import unknown
from thermodynamo.files.scenarios.joined_keys import joined_values
from thermodynamo.files.scenarios.samples import count_values
from thermodynamo.files.scenarios.tables import starting_partitions
from thermodynamo.files.yaml_fields import Fields, YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import (
    ByPartition,
    Increasing,
    Operation,
    Repeating,
    Runs,
    Unique,
    ValueSpec,
    Weights,
    Zipf,
)

_WORDS: dict[str, ValueSpec] = {"unique": Unique(), "increasing": Increasing(), "constant": Zipf(1)}
_FORMS = {
    "uniform": "1000",
    "zipf": "1000",
    "runs": "1000",
    "weights": "{a: 9, b: 1}",
    "sample": "items.csv",
    "by_partition": "[1, 3]",
}


def read_values(
    source: Fields, table: TableDescription, operation: Operation, index: str | None
) -> dict[str, ValueSpec]:
    entries = source.optional("values").entries()
    if operation == "scan":
        if entries:
            raise source["values"].mistake("A scan reads every key, so it takes no `values`.")
        return {}
    keys = [table.key_names(each) for each in (None, *table.indexes)]
    attributes = dict.fromkeys(
        each for key in keys for name in key for each in (name, *name.split("+"))
    )
    for name, node in entries.items():
        if name not in attributes:
            raise node.mistake(unknown("key attribute", name, attributes))
    key = table.key_names(index)
    for name in key[:1] if operation == "query" else key:
        if name not in entries and not entries.keys() >= set(name.split("+")):
            raise source.optional("values").mistake(
                f"{source.owner.name} needs `values` for {name}, a key of {index or table.name}."
            )
    values = {name: _value(node, table) for name, node in entries.items()}
    values = _with_joined_keys(values, entries, keys)
    if index and not table.indexes[index].local and isinstance(values[key[0]], ByPartition):
        raise entries[key[0]].mistake(
            f"by_partition is over the table's partitions, not {index}'s."
        )
    return values


def _with_joined_keys(
    values: dict[str, ValueSpec], entries: dict[str, YamlNode], keys: list[tuple[str, ...]]
) -> dict[str, ValueSpec]:
    """Replaces the attributes of a key that has several by that key, named as `a+b`."""
    whole = {name for key in keys for name in key}
    joined, used = {name: each for name, each in values.items() if name in whole}, set(whole)
    for key in keys:
        for position, name in enumerate(key):
            parts = name.split("+")
            if name not in values and values.keys() >= set(parts):
                specs = [values[each] for each in parts]
                joined[name] = joined_values(entries[parts[0]], name, specs, is_sort=position > 0)
                used.update(parts)
    for name in (each for each in values if each not in used):
        owner = next(each for key in keys for each in key if name in each.split("+"))
        missing = " and ".join(each for each in owner.split("+") if each not in values)
        raise entries[name].mistake(
            f"{name} is a part of the key {owner}, so give `values` for {missing} too."
            if missing
            else f"Give `values` for {owner} or for its attributes, not both."
        )
    return joined


def _value(node: YamlNode, table: TableDescription) -> ValueSpec:
    if not node.is_mapping:
        word = node.choice("kind of value", [*_WORDS, *_FORMS])
        if word in _FORMS:
            raise node.mistake(f"Write {word} like {{{word}: {_FORMS[word]}}}.")
        return _WORDS[word]
    fields = node.fields(*_FORMS, "exponent", "shards")
    spec = _form(fields, table)
    if "shards" not in fields:
        return spec
    if not isinstance(spec, Repeating):
        raise fields["shards"].mistake("by_partition has no values to shard.")
    return replace(spec, shards=fields["shards"].whole(1, limits.SHARDS))


def _form(fields: Fields, table: TableDescription) -> ValueSpec:
    form = fields.one_of(_FORMS)
    given = fields[form]
    if "exponent" in fields and form != "zipf":
        raise fields["exponent"].mistake("Only zipf takes an exponent.")
    match form:
        case "uniform":
            return Zipf(given.whole(1, limits.DISTINCT_VALUES))
        case "zipf":
            exponent = fields.read("exponent", lambda each: each.number(0, 10), 1.0)
            return Zipf(given.whole(1, limits.DISTINCT_VALUES), exponent)
        case "runs":
            return Runs(given.whole(1, limits.DISTINCT_VALUES))
        case "weights":
            entries = given.entries()
            return _ranked(dict(zip(entries, _weights(given, [*entries.values()]), strict=True)))
        case "sample":
            return _ranked(count_values(given, fields.owner.name))
    return _by_partition(given, fields.owner.name, table)


def _weights(owner: YamlNode, nodes: list[YamlNode]) -> list[float]:
    weights = [node.number(0, 10**15) for node in nodes]
    if not any(weights):
        raise owner.mistake(f"{owner.name} needs at least one weight above 0.")
    return weights


def _ranked(weights: Mapping[str, float]) -> Weights:
    total = sum(weights.values())
    ranked = sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))
    return Weights(tuple((value, weight / total) for value, weight in ranked if weight))


def _by_partition(node: YamlNode, attribute: str, table: TableDescription) -> ByPartition:
    if attribute != (own := table.key_names()[0]):
        raise node.mistake(f"by_partition is only for the table's partition key, {own}.")
    weights, count = _weights(node, node.items()), starting_partitions(table.resources[None])
    if len(weights) != count:
        raise node.mistake(
            f"by_partition needs one weight for each starting partition: {table.name} has "
            f"{count:,}, not {len(weights):,}. Change the weights or the table's `partitions`."
        )
    total = sum(weights)
    return ByPartition(tuple(weight / total for weight in weights))
