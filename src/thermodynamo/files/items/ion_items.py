"""Items from Amazon Ion text, in which DynamoDB's export writes `$ion_1_0 {Item:{…}}` a line."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from amazon.ion import simpleion
from amazon.ion.core import IonType
from amazon.ion.exceptions import IonException

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.json_items import INCREMENTAL
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.text_file import MAX_RECORD_CHARACTERS, TextFile
from thermodynamo.items.values import SET_TYPES, Item, Value

# Blobs, strings, quoted names and comments, in which a brace opens nothing.
_OPAQUE = re.compile(r"""\{\{[\w+/= ]*+\}\}|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|//.*""")
_SETS = {f"$dynamodb_{kind}": kind for kind in SET_TYPES}
_LEAST_BUFFER_BYTES = 4096


def ion_items(file: TextFile) -> Iterator[tuple[int, Item]]:
    for line, text in _records(file):
        data = text.encode()
        room = len(data) + _LEAST_BUFFER_BYTES
        try:
            values = simpleion.loads(data, single_value=False, text_buffer_size_limit=room)
            items = [_item(each) for each in values]
        except (IonException, ValueError, ArithmeticError) as error:
            raise file.mistake(line, f"This is not valid Ion: {str(error).strip()[:200]}") from None
        except RecursionError:
            raise file.mistake(line, "This is nested too deeply to be an item.") from None
        except ThermodynamoError as error:
            raise file.mistake(line, str(error)) from None
        for item in items:
            yield line, item


def _records(file: TextFile) -> Iterator[tuple[int, str]]:
    """Yields each run of lines whose braces balance, with its first line's number, for errors."""
    lines: list[str] = []
    first = depth = characters = 0
    for number, line in enumerate(file.lines(), 1):
        first = first if lines else number
        lines.append(line)
        bare = _OPAQUE.sub("", line)
        depth, characters = depth + bare.count("{") - bare.count("}"), characters + len(line)
        if depth <= 0:
            yield first, "".join(lines)
            lines, depth, characters = [], 0, 0
        elif characters > MAX_RECORD_CHARACTERS:
            raise file.mistake(first, "This item does not end within 16MB. Check its braces.")
    if lines:
        yield first, "".join(lines)


def _item(record: Any) -> Item:
    item: Item | None = _value(record).get("M")
    if not item:
        raise ThermodynamoError("Each item must be an Ion struct with at least its key.")
    if len(item) == 1 and {"Keys", "Metadata"} <= item.get("Record", {}).get("M", {}).keys():
        raise ThermodynamoError(INCREMENTAL)
    inner: Item = item.get("Item", {}).get("M", item)
    return inner if len(item) == 1 else item


def _value(given: Any) -> Value:
    if simpleion.is_null(given):
        return {"NULL": True}
    match given.ion_type:
        case IonType.STRING:
            return {"S": str(given)}
        case IonType.DECIMAL | IonType.INT:
            return {"N": str(given)}
        case IonType.BOOL:
            return {"BOOL": bool(given)}
        case IonType.BLOB:
            return {"B": b64encode(given).decode()}
        case IonType.LIST:
            return _list_or_set(given)
        case IonType.STRUCT:
            members: dict[str, Value] = {}
            for name, each in given.items():
                if name in members:
                    raise ThermodynamoError(f"{quoted(name)} is given twice in one struct.")
                members[name] = _value(each)
            return {"M": members}
    raise ThermodynamoError(
        f"DynamoDB has no type for Ion's {given.ion_type.name.lower()}. Use a string or a decimal."
    )


def _list_or_set(given: Any) -> Value:
    members = [_value(each) for each in given]
    kind = next((_SETS[each.text] for each in given.ion_annotations if each.text in _SETS), None)
    if kind is None:
        return {"L": members}
    if not all(kind[0] in each for each in members):
        raise ThermodynamoError(f"Each member of a $dynamodb_{kind} must be of the type {kind[0]}.")
    return {kind: [each[kind[0]] for each in members]}
