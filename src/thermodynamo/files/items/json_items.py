"""Items from JSON records, which are DynamoDB JSON or plain."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items import workbench
from thermodynamo.files.items.json_records import read_records
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.text_file import TextFile
from thermodynamo.items.values import TYPES, Item, Value

INCREMENTAL = "This is an incremental export. Give a full export."
_SCALARS = frozenset("SNB")
_ONLY_OBJECTS = {dict}


def json_items(
    file: TextFile, key_types: Mapping[str, str], table: str | None
) -> Iterator[tuple[int, Item]]:
    for line, record in read_records(file):
        try:
            if workbench.is_model(record):
                records = workbench.sample_items(record, table, key_types)
            else:
                records = _put_requests(record) or [record]
            items = [_item(each, key_types) for each in records]
        except ThermodynamoError as error:
            raise file.mistake(line, str(error)) from None
        except RecursionError:
            raise file.mistake(line, "This is nested too deeply to be an item.") from None
        for item in items:
            yield line, item


def _put_requests(record: Any) -> list[Any] | None:
    """The PutRequests in a `batch-write-item` file for one table, or None if it is not one."""
    if type(record) is dict and len(record) == 1:
        (requests,) = record.values()
        if type(requests) is list and all(
            type(each) is dict and each.keys() == {"PutRequest"} for each in requests
        ):
            return [each["PutRequest"] for each in requests]
    return None


def _item(record: Any, key_types: Mapping[str, str]) -> Item:
    if type(record) is not dict or not record:
        raise ThermodynamoError("Each item must be a JSON object with at least its key.")
    if len(record) == 1 and type(inner := record.get("Item")) is dict:
        is_key = "Item" in key_types and type(inner.get(key_types["Item"])) is str
        record = record if is_key else inner
    # A plain item's key is not an object, so the two kinds cannot be confused.
    if set(map(type, record.values())) != _ONLY_OBJECTS:
        return _from_plain(record, key_types)
    if (name := first_untyped(record.items())) is None:
        return record  # type: ignore[no-any-return]
    if "Keys" in record and "Metadata" in record:
        raise ThermodynamoError(INCREMENTAL)
    raise ThermodynamoError(
        f"In DynamoDB JSON, each value has one type and a number is quoted, like "
        f'{{"S": "a"}} or {{"N": "1"}}. {quoted(name)} is not so.'
    )


def first_untyped(members: Iterable[tuple[str, Any]]) -> str | None:
    """The name of the first value that is not valid DynamoDB JSON, or None if all are."""
    for name, value in members:
        if type(value) is not dict or len(value) != 1:
            return name
        ((kind, content),) = value.items()
        if type(content) is str:
            typed = kind in _SCALARS
        elif kind == "M":
            typed = type(content) is dict and first_untyped(content.items()) is None
        elif type(content) is not list:
            typed = type(content) is bool and kind in ("BOOL", "NULL")
        elif kind == "L":
            typed = first_untyped((name, member) for member in content) is None
        else:
            typed = kind in TYPES and all(type(member) is str for member in content)
        if not typed:
            return name
    return None


def _from_plain(record: dict[str, Any], key_types: Mapping[str, str]) -> Item:
    item = {name: {"S": v} if type(v) is str else _value(v) for name, v in record.items()}
    for name, kind in key_types.items():
        value = item.get(name)
        if value and kind not in value:
            if "S" in value:
                item[name] = {kind: value["S"]}
            elif "N" in value and kind == "S":
                item[name] = {kind: value["N"]}
    return item


def _value(plain: Any) -> Value:
    if type(plain) is bytes:
        return {"N": plain.decode()}
    if type(plain) is str:
        return {"S": plain}
    if type(plain) is dict:
        return {"M": {name: _value(member) for name, member in plain.items()}}
    if type(plain) is list:
        return {"L": [_value(member) for member in plain]}
    return {"NULL": True} if plain is None else {"BOOL": plain}
