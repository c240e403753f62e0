"""The range of rows that a Query's key conditions select, and where a page resumes in one."""

from collections.abc import Sequence

from msgspec import Struct

from thermodynamo.expressions import KeyComparison
from thermodynamo.items import key_bytes
from thermodynamo.items.definitions import KeyAttribute, KeySchema
from thermodynamo.items.errors import ValidationException, invalid_parameter
from thermodynamo.items.key_bytes import after_prefix
from thermodynamo.items.keys import MAX_SORT_KEY_BYTES, check_key_size, encode_part
from thermodynamo.items.values import Value, check_value


class RowRange(Struct, gc=False):
    start: bytes = b""
    stop: bytes | None = None
    collection: bytes | None = None  # Set if all of it has one partition key.

    def holds(self, row: bytes) -> bool:
        return self.start <= row and (self.stop is None or row < self.stop)

    def ends_at(self, row: bytes, reverse: bool) -> bool:
        """Whether no row could follow this one. That is never so in an index, where keys repeat."""
        return row == self.start if reverse else after_prefix(row) == self.stop

    def after(self, row: bytes, reverse: bool) -> "RowRange":
        """What is left to read once `row` has been."""
        if reverse:
            return RowRange(self.start, row, self.collection)
        return RowRange(row + b"\x00", self.stop, self.collection)


def key_range(schema: KeySchema, comparisons: Sequence[KeyComparison]) -> RowRange:
    by_name, is_indexable = {}, True
    for comparison in comparisons:
        by_name[comparison.name] = comparison
        is_indexable = is_indexable and comparison.operator is not None
    _check_names(schema, by_name)
    if not is_indexable:
        raise ValidationException("Attempted conditional constraint is not an indexable operation")
    partition = b""
    for attribute in schema.partition:
        comparison = by_name[attribute.name]
        partition += _encode(attribute, comparison.values[0])
        if comparison.operator != "=":
            raise ValidationException("Query key condition not supported")
    prefix = collection = key_bytes.hashed(partition)

    if len(partition) > MAX_SORT_KEY_BYTES:  # Encoding never shortens a string or a binary.
        _check_sizes(schema, comparisons)
    if len(by_name) == len(schema.partition):
        return RowRange(prefix, after_prefix(prefix), collection)
    named = [attribute for attribute in schema.sort if attribute.name in by_name]
    last = named[-1]
    leading = schema.sort[: schema.sort.index(last)]
    loose = [a.name for a in leading if a not in named or by_name[a.name].operator != "="]
    if loose:
        raise ValidationException(
            f"RANGE key attributes {', '.join(loose)} must have equality conditions specified in "
            f"the query because a condition is present on key attribute {last.name}"
        )
    for attribute in leading:
        prefix += _encode(attribute, by_name[attribute.name].values[0])
    start, stop = _bounds(prefix, last, by_name[last.name])
    if len(start) > MAX_SORT_KEY_BYTES or len(stop) > MAX_SORT_KEY_BYTES:
        _check_sizes(schema, comparisons)
    return RowRange(start, stop, collection)


def _check_sizes(schema: KeySchema, comparisons: Sequence[KeyComparison]) -> None:
    """Observed: the values must fit in a key together. BETWEEN counts its larger bound."""
    check_key_size(schema, {each.name: max(each.values, key=check_value) for each in comparisons})


def _check_names(schema: KeySchema, by_name: dict[str, KeyComparison]) -> None:
    attributes = schema.attributes
    if len(by_name) > max(2, len(attributes)):
        raise ValidationException(
            f"The number of query conditions ({len(by_name)}) exceeds the number of key "
            f"attributes defined in the schema ({len(attributes)})"
        )
    named, missed = 0, None
    for attribute in attributes:
        if attribute.name in by_name:
            named += 1
        elif missed is None:
            missed = attribute
    has_strangers = len(by_name) > named
    if missed and (has_strangers or attributes.index(missed) < len(schema.partition)):
        raise ValidationException(f"Query condition missed key schema element: {missed.name}")
    if has_strangers:
        raise ValidationException("Query key condition not supported")


def _bounds(
    prefix: bytes, attribute: KeyAttribute, comparison: KeyComparison
) -> tuple[bytes, bytes]:
    # Rows with one value all begin with its bytes, so the last of them is before `after_prefix`.
    points = [prefix + _encode(attribute, value) for value in comparison.values]
    match comparison.operator:
        case "<":
            return prefix, points[0]
        case "<=":
            return prefix, after_prefix(points[0])
        case ">":
            return after_prefix(points[0]), after_prefix(prefix)
        case ">=":
            return points[0], after_prefix(prefix)
        case "begins_with":
            content = comparison.values[0][attribute.type]
            start = prefix + key_bytes.encode_prefix(attribute.type, content)
            return start, after_prefix(start)
        case _:
            return points[0], after_prefix(points[-1])


def _encode(attribute: KeyAttribute, value: Value) -> bytes:
    if attribute.type not in value:
        raise invalid_parameter("Condition parameter type does not match schema type")
    return encode_part((attribute,), {attribute.name: value})
