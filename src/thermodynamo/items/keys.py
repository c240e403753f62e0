"""From an item's key attributes to the key of its row, with DynamoDB's rules for keys."""

from typing import NamedTuple

from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import IndexDefinition, KeyAttribute, KeySchema, TableDefinition
from thermodynamo.items.errors import EmptyKey, KeyMismatch, ValidationException, invalid_parameter
from thermodynamo.items.key_bytes import END
from thermodynamo.items.values import Item, check_value, type_of

MAX_PARTITION_KEY_BYTES = 2048
MAX_SORT_KEY_BYTES = 1024

_MAX_CHARACTER_BYTES = 4
_new_tuple = tuple.__new__  # A named tuple's own constructor is twice as slow.

_NOT_VALID = "One or more parameter values are not valid."
_ATTEMPTED = "The update expression attempted to update the secondary index key"


class RowKey(NamedTuple):
    collection: bytes  # The hash and the partition key, which `row` begins with.
    row: bytes


def key_of_request(schema: KeySchema, key: Item) -> RowKey:
    """The row that a request's `Key` names. It must hold the key's attributes and no others."""
    if len(key) == len(schema.partition) + len(schema.sort):
        try:
            return encode_key(schema, key)
        except KeyError:
            pass
    raise KeyMismatch("The provided key element does not match the schema")


def key_of_item(schema: KeySchema, item: Item) -> RowKey:
    """The row of an item that is about to be put."""
    try:
        return encode_key(schema, item)
    except KeyError:
        name, kind = _first_misfit(schema, item)
    if name not in item:
        raise invalid_parameter(f"Missing the key {name} in the item", KeyMismatch)
    raise invalid_parameter(
        f"Type mismatch for key {name} expected: {kind} actual: {type_of(item[name])}", KeyMismatch
    )


def key_in_index(index: IndexDefinition, item: Item, table_row: bytes) -> RowKey | None:
    """The row of an item's entry in an index, or None if the item has no valid key for it."""
    try:
        return encode_key(index.key, item, table_row)
    except (KeyError, ValidationException):
        return None


def check_index_key(index: IndexDefinition, item: Item, *, updating: bool) -> None:
    """Refuses an item that has one of an index's key attributes with a value that it can't take.

    Documented: what an update is found to have made has messages of its own, which name nothing.
    """
    characters = 0
    for attribute in index.key.attributes:
        value = item.get(attribute.name)
        if value is None:
            continue
        if attribute.type not in value:
            if updating:
                raise ValidationException(f"{_ATTEMPTED} to unsupported type")
            raise index_key_mismatch(index, attribute, type_of(value))
        if content := value[attribute.type]:
            characters += len(content)
        elif updating:
            raise EmptyKey(
                f"{_NOT_VALID} The update expression attempted to update a secondary index key to "
                f"a value that is not supported. {_cannot_be_empty(attribute)}"
            )
        else:
            raise EmptyKey(
                f"{_NOT_VALID} A value specified for a secondary index key is not supported. "
                f"{_cannot_be_empty(attribute)} IndexName: {index.name}, IndexKey: {attribute.name}"
            )
    if characters * _MAX_CHARACTER_BYTES > MAX_SORT_KEY_BYTES:
        _check_index_key_size(index, item, updating=updating)


def index_key_mismatch(
    index: IndexDefinition, attribute: KeyAttribute, found: str
) -> ValidationException:
    return invalid_parameter(
        f"Type mismatch for Index Key {attribute.name} Expected: {attribute.type} "
        f"Actual: {found} IndexName: {index.name}",
        KeyMismatch,
    )


def _check_index_key_size(index: IndexDefinition, item: Item, *, updating: bool) -> None:
    for part, limit in (
        (index.key.partition, MAX_PARTITION_KEY_BYTES),
        (index.key.sort, MAX_SORT_KEY_BYTES),
    ):
        size = _size_bytes(part, item)
        if size <= limit:
            continue
        if updating:
            raise ValidationException(f"{_ATTEMPTED} beyond allowed size limits")
        raise invalid_parameter(
            f"Size limit exceeded for Index Key {part[0].name} Actual Size: {size} bytes "
            f"Max Size: {limit} bytes IndexName: {index.name}"
        )


def check_scalar_keys(table: TableDefinition, nested: frozenset[str]) -> None:
    """Observed: no path may reach into a key of the table or of any index, whatever items hold."""
    schemas = [("Key", table.key), *(("IndexKey", index.key) for index in table.indexes)]
    for role, schema in schemas:
        for attribute in schema.attributes:
            if attribute.name in nested:
                raise ValidationException(
                    "Key attributes must be scalars; list random access '[]' and map lookup '.' "
                    f"are not allowed: {role}: {attribute.name}"
                )


def encode_key(schema: KeySchema, item: Item, suffix: bytes = b"") -> RowKey:
    """Raises KeyError if a key attribute is missing or has the wrong type."""
    partition = encode_part(schema.partition, item)
    sort = encode_part(schema.sort, item) if schema.sort else b""
    # Encoding never shortens a string or a binary, so only long keys need to be measured.
    if len(partition) + len(sort) > MAX_SORT_KEY_BYTES:
        check_key_size(schema, item)
    collection = key_bytes.hashed(partition)
    return _new_tuple(RowKey, (collection, collection + sort + suffix))


def encode_part(attributes: tuple[KeyAttribute, ...], item: Item) -> bytes:
    encoded = b""
    for attribute in attributes:
        content = item[attribute.name][attribute.type]
        if not content:
            raise EmptyKey(f"{_NOT_VALID} {_cannot_be_empty(attribute)} Key: {attribute.name}")
        if attribute.type == "S" and "\0" not in content:  # Nothing to escape, as in most keys.
            encoded += content.encode() + END
        else:
            encoded += key_bytes.encode(attribute.type, content)
    return encoded


def decode_part(
    attributes: tuple[KeyAttribute, ...], row: bytes, start: int = key_bytes.HASH_BYTES
) -> tuple[Item, int]:
    """The attributes whose bytes begin at `start` in a row's key, and where they end."""
    decoded: Item = {}
    for attribute in attributes:
        content, start = key_bytes.decode(attribute.type, row, start)
        decoded[attribute.name] = {attribute.type: content}
    return decoded, start


def row_key_in(schema: KeySchema, row: bytes) -> RowKey:
    """The key of a table's row, with its item collection."""
    return RowKey(row[: decode_part(schema.partition, row)[1]], row)


def check_key_size(schema: KeySchema, item: Item) -> None:
    if _size_bytes(schema.partition, item) > MAX_PARTITION_KEY_BYTES:
        if all(_size_bytes((each,), item) <= MAX_PARTITION_KEY_BYTES for each in schema.partition):
            raise invalid_parameter(
                "Aggregated size of all hash keys has exceeded the size limit of 2048 bytes"
            )
        # The missing space is AWS's.
        raise invalid_parameter("Size of hashkey has exceeded the maximum size limit of2048 bytes")
    if _size_bytes(schema.sort, item) > MAX_SORT_KEY_BYTES:
        raise invalid_parameter(
            "Aggregated size of all range keys has exceeded the size limit of 1024 bytes"
        )


def _size_bytes(attributes: tuple[KeyAttribute, ...], item: Item) -> int:
    return sum(check_value(item[each.name]) for each in attributes if each.name in item)


def _first_misfit(schema: KeySchema, item: Item) -> tuple[str, str]:
    return next(
        (each.name, each.type)
        for each in schema.attributes
        if each.type not in item.get(each.name, ())
    )


def _cannot_be_empty(attribute: KeyAttribute) -> str:
    kind = "string" if attribute.type == "S" else "binary"
    return f"The AttributeValue for a key attribute cannot contain an empty {kind} value."
