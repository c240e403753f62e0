"""AWS's messages for a request that breaks a constraint: "1 validation error detected: …"."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from msgspec import Meta, Struct, json
from msgspec.structs import FieldInfo, fields

from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import wrong_json_type

# Keys of `Meta.extra`.
REWORDED = "reworded"
UNNAMED = "unnamed"
VALUELESS = "valueless"
TABLE_NAME = "table name"
IN_UTF16 = "in UTF-16"

_NAME_PATTERN = "[a-zA-Z0-9_.-]+"
_MAX_LONG = 2**63 - 1

# However large a bad request is, the walk over it and the message about it stay small.
_MAX_STEPS = 50_000
_MAX_FAULTS = 100
_MAX_ECHO_CHARACTERS = 2048


class _Place(NamedTuple):
    """A member's path, in the two spellings that AWS's messages use."""

    camel: tuple[str, ...] = ()
    pascal: tuple[str, ...] = ()

    def member(self, name: str) -> "_Place":
        return _Place((*self.camel, name[0].lower() + name[1:]), (*self.pascal, name))

    def element(self, label: object) -> "_Place":
        step = (_clipped(str(label)), "member")
        return _Place(self.camel + step, self.pascal + step)


# A violation, or None for a step of the walk that found none.
_Steps = Iterator[tuple[_Place, str] | None]


def counted(*messages: str) -> ValidationException:
    noun = "error" if len(messages) == 1 else "errors"
    return ValidationException(f"{len(messages)} validation {noun} detected: {'; '.join(messages)}")


def mend_or_raise(shape: type[Struct], request: object, first_only: bool) -> None:
    """Corrects in place what AWS accepts and msgspec does not. Raises AWS's error for the rest."""
    steps = islice(_violations(shape, request, _Place()), _MAX_STEPS)
    found = list(islice(filter(None, steps), _MAX_FAULTS))
    # Observed: a bad table name is reported without the request's other violations.
    of_table_name = [message for place, message in found if place.pascal == ("TableName",)]
    if found:
        raise counted(*(of_table_name or [m for _, m in found[: 1 if first_only else None]]))


def _violations(hint: Any, value: Any, place: _Place) -> _Steps:
    yield None
    kind, metas, optional = _unwrap(hint)
    if kind is Any or (value is None and optional):
        return
    extra = {key: flag for meta in metas for key, flag in (meta.extra or {}).items()}
    if value is None and place.camel:
        broken = ["Member must not be null"]
    else:
        _check_json_type(kind, value)
        broken = list(_broken_rules(kind, metas, value))
    for rule in broken:
        if extra.get(UNNAMED):
            yield place, f"Failed to satisfy constraint: {rule}"
        elif extra.get(VALUELESS):
            yield place, f"Value at '{'.'.join(place.camel)}' failed to satisfy constraint: {rule}"
        elif extra.get(REWORDED) and value is not None:
            subject = f"Value at '{'.'.join(place.pascal)}'"
            yield place, f"{subject} failed to satisfy constraint: {rule}"
        else:
            yield _violation(place, _shown(kind, value), rule)
    if value is not None:
        yield from _member_violations(kind, value, place)


def _violation(place: _Place, shown: str, rule: str) -> tuple[_Place, str]:
    return place, f"Value {shown} at '{'.'.join(place.camel)}' failed to satisfy constraint: {rule}"


def _member_violations(kind: Any, value: Any, place: _Place) -> _Steps:
    if get_origin(kind) is list:
        for position, element in enumerate(value, 1):
            yield from _violations(get_args(kind)[0], element, place.element(position))
    elif get_origin(kind) is dict:
        yield from _map_violations(kind, value, place)
    elif _is_struct(kind):
        for field in _fields(kind):
            name = field.encode_name
            if value.get(name) is None and not field.required:
                value.pop(name, None)  # Observed: null is the same as absent.
                continue
            if type(value.get(name)) is float and _unwrap(field.type)[0] is int:
                # Observed: a fraction is dropped.
                value[name] = max(-_MAX_LONG, min(int(value[name]), _MAX_LONG))
            yield from _violations(field.type, value.get(name), place.member(name))


def _map_violations(kind: Any, value: dict[str, Any], place: _Place) -> _Steps:
    """AWS reports a bad key, or a list of the wrong length, against the whole map."""
    key_hint, value_hint = get_args(kind)
    element_kind, metas, _ = _unwrap(value_hint)
    if key_hint is not str and any(
        any(_violations(key_hint, key, place)) for key in islice(value, _MAX_STEPS)
    ):
        rules = f"{_at_most(255)}, {_at_least(3)}, {_matching(_NAME_PATTERN)}"
        shown = f"'{_clipped(json.encode(value).decode())}'"
        yield _violation(place, shown, f"Map keys must satisfy constraint: [{rules}]")
    if metas and get_origin(element_kind) is list:
        value_hint, (least, most) = element_kind, (metas[0].min_length, metas[0].max_length)
        assert least is not None
        assert most is not None
        if any(type(each) is list and not least <= len(each) <= most for each in value.values()):
            rules = f"{_at_most(most)}, {_at_least(least)}"
            yield _violation(
                place, _shown(kind, value), f"Map value must satisfy constraint: [{rules}]"
            )
    if element_kind is not Any:
        for key, element in value.items():
            yield from _violations(value_hint, element, place.element(key))


@cache
def _fields(kind: type[Struct]) -> tuple[FieldInfo, ...]:
    return fields(kind)


def _unwrap(hint: Any) -> tuple[Any, list[Meta], bool]:
    """A hint's bare type, its constraints, and whether it may be null."""
    if get_origin(hint) in (Union, UnionType):
        (inner,) = (each for each in get_args(hint) if each is not NoneType)
        return (*_unwrap(inner)[:2], True)
    if get_origin(hint) is Annotated:
        inner, *metas = get_args(hint)
        return inner, metas, False
    return hint, [], False


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _check_json_type(kind: Any, value: object) -> None:
    origin = get_origin(kind) or kind
    expected = str if origin is Literal else dict if _is_struct(kind) else origin
    if type(value) is not expected and (expected, type(value)) != (float, int):
        raise wrong_json_type(value, expected)


def _broken_rules(kind: Any, metas: list[Meta], value: Any) -> Iterator[str]:
    if get_origin(kind) is Literal and value not in get_args(kind):
        yield f"Member must satisfy enum value set: [{', '.join(get_args(kind))}]"
    for meta in metas:
        if meta.pattern is not None and not re.search(meta.pattern, value):
            if meta.extra and meta.extra.get(IN_UTF16) and value:
                yield from _broken_rules_in_utf16(value)
            elif meta.extra and meta.extra.get(TABLE_NAME):
                yield _broken_table_name_rule(value)
            else:
                yield _matching(meta.pattern.removeprefix(r"\A").removesuffix(r"\Z"))
        if meta.min_length is not None and len(value) < meta.min_length:
            yield _at_least(meta.min_length)
        if meta.max_length is not None and len(value) > meta.max_length:
            yield _at_most(meta.max_length)
        if meta.ge is not None and value < meta.ge:
            yield f"Member must have value greater than or equal to {meta.ge}"
        if meta.le is not None and value > meta.le:
            yield f"Member must have value less than or equal to {meta.le}"


def _broken_table_name_rule(name: str) -> str:
    if len(name) < 3:
        return _at_least(3 if name else 1)
    return _at_most(255) if len(name) > 255 else _matching(_NAME_PATTERN)


def _broken_rules_in_utf16(name: str) -> Iterator[str]:
    length = len(name.encode("utf-16-le")) // 2
    if not 3 <= length <= 255:
        yield _at_least(3) if length < 3 else _at_most(255)
    if not re.fullmatch(_NAME_PATTERN, name):
        yield _matching(_NAME_PATTERN)


def _at_least(length: int) -> str:
    return f"Member must have length greater than or equal to {length}"


def _at_most(length: int) -> str:
    return f"Member must have length less than or equal to {length}"


def _matching(pattern: str) -> str:
    return f"Member must satisfy regular expression pattern: {pattern}"


def _shown(kind: Any, value: Any) -> str:
    return "null" if value is None else f"'{_java_text(kind, value)}'"


def _clipped(text: str, room: int = _MAX_ECHO_CHARACTERS) -> str:
    return text if len(text) <= room else f"{text[: max(room, 0)]}..."


def _java_text(kind: Any, value: Any, room: int = _MAX_ECHO_CHARACTERS) -> str:
    """AWS echoes a value as Java prints it. Past about `room` characters, the rest is left out."""
    if not isinstance(value, list | dict):
        return _clipped(value if isinstance(value, str) else json.encode(value).decode(), room)
    inner = _unwrap(get_args(kind)[-1])[0] if get_origin(kind) in (list, dict) else Any
    if isinstance(value, list):
        opening, closing, members = "[", "]", (("", each) for each in value)
    elif _is_struct(kind):
        opening, closing = f"{kind.__name__}(", ")"
        members = ((f"{k[:1].lower()}{k[1:]}=", each) for k, each in value.items())
    else:
        opening, closing, members = "{", "}", ((f"{k}=", each) for k, each in value.items())
    parts: list[str] = []
    for label, member in members:
        if room <= 0:
            parts.append("...")
            break
        parts.append(_clipped(label, room) + _java_text(inner, member, room - len(label) - 2))
        room -= len(parts[-1]) + 2
    return opening + ", ".join(parts) + closing
