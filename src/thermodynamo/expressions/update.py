"""Updates, ready to run.

All the actions of an update happen at once: every operand and every list index refers to the
item as it was before. So the actions are merged by path, and the new item is built in one pass
that copies only the maps and lists on the way to a change.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from thermodynamo.expressions.evaluation import evaluator
from thermodynamo.expressions.operators import INCORRECT_TYPE, present
from thermodynamo.expressions.projection import Branches, merge_paths, names_members, pick
from thermodynamo.expressions.tree import (
    Constant,
    Node,
    OperatorNode,
    Placeholder,
    UpdateAction,
    attributes_of,
    value_of,
    walk,
)
from thermodynamo.items import numbers
from thermodynamo.items.errors import ValidationException
from thermodynamo.items.values import MAX_ITEM_BYTES, Item, Value, check_value, text_bytes, type_of

# From what a path holds, the old item and the request's values, to what the path will hold.
_Change = Callable[[Value | None, Item, Item], Value | None]

UPDATE_TOO_LARGE = "Item size to update has exceeded the maximum allowed size"
_RESULT_TYPES = {"+": "N", "-": "N", "list_append": "L"}


class _Assigned(Struct, frozen=True):
    """What the SET actions weigh: the bytes known from the tree, and a key for each other use."""

    fixed_bytes: int
    placeholder_keys: tuple[str, ...]


class Update(Struct, frozen=True):
    attributes: frozenset[str]  # The top-level names that it writes or removes.
    nested: frozenset[str]  # Those that it reaches into with `.` or `[]`, to write or to read.
    creates_item: bool
    _changes: Branches
    _operands: dict[str, Node]  # Of the actions on whole attributes.
    _assigned: _Assigned
    _values: Item
    _values_bytes: int = MAX_ITEM_BYTES  # None of the values is larger.

    def type_given(self, attribute: str) -> str | None:
        """The type of what it gives an attribute, if that can be told without the item."""
        operand = self._operands.get(attribute)
        if isinstance(operand, OperatorNode):
            return _RESULT_TYPES.get(operand.operator)
        value = operand and value_of(operand, self._values)
        return type_of(value) if value else None

    def check_size(self) -> None:
        """Observed: ahead of the condition, the names and values in SET must fit in an item."""
        size_bytes, keys = self._assigned.fixed_bytes, self._assigned.placeholder_keys
        if size_bytes + len(keys) * self._values_bytes <= MAX_ITEM_BYTES:
            return
        for key in keys:
            size_bytes += check_value(self._values[key])
            if size_bytes > MAX_ITEM_BYTES:
                break
        if size_bytes > MAX_ITEM_BYTES:
            raise ValidationException(UPDATE_TOO_LARGE)

    def apply(self, item: Item) -> Item:
        """The new item. It shares what is unchanged with `item`, and is yet to be checked."""
        return _change_members(item, self._changes, item, self._values)

    def touched(self, item: Item) -> Item:
        """What UPDATED_OLD shows of the old item, or UPDATED_NEW of the new one.

        Both are the actions' paths as a projection. Observed: an appended element is shown only
        if it landed at an index that the update names. Assumed: so is an element that moved up
        into a removed one's place.
        """
        return pick(item, self._changes)

    def bind(self, values: Item, values_bytes: int) -> "Update":
        """The same update, with these values, of this size in all, for its placeholders."""
        return Update(
            self.attributes,
            self.nested,
            self.creates_item,
            self._changes,
            self._operands,
            self._assigned,
            values,
            values_bytes,
        )


def compile_update(actions: Sequence[UpdateAction], *, mismatch: str = INCORRECT_TYPE) -> Update:
    """Takes checked actions. If they have placeholders, `bind` the result before running it.

    `mismatch` is the message for an ADD or a DELETE that finds a value of another type.
    """
    paths = [action.path for action in actions]
    attributes, _ = attributes_of(paths)
    _, nested = attributes_of(walk(*paths, *(each.operand for each in actions if each.operand)))
    operands = {
        each.path.attribute: each.operand
        for each in actions
        if each.operand and len(each.path.steps) == 1
    }
    changes = merge_paths((action.path, _change(action, mismatch)) for action in actions)
    # Documented for AttributeUpdates, and observed for expressions: an update that only takes
    # things away leaves a missing item missing.
    creates_item = not actions or any(action.verb in ("SET", "ADD") for action in actions)
    return Update(attributes, nested, creates_item, changes, operands, _weigh(actions), {})


def _weigh(actions: Sequence[UpdateAction]) -> _Assigned:
    fixed_bytes, keys = 0, []
    for action in actions:
        if action.verb != "SET" or action.operand is None:
            continue
        fixed_bytes += sum(text_bytes(step) for step in action.path.steps if isinstance(step, str))
        for node in walk(action.operand):
            if isinstance(node, Placeholder):
                keys.append(node.key)
            elif isinstance(node, Constant):
                fixed_bytes += check_value(node.value, 0)  # Its depth counts only if it is stored.
    return _Assigned(fixed_bytes, tuple(keys))


def _change(action: UpdateAction, mismatch: str) -> _Change:
    if action.operand is None:
        return lambda held, item, values: None
    operand = evaluator(action.operand)
    if action.verb == "SET":
        return lambda held, item, values: present(operand(item, values))
    adding = action.verb == "ADD"

    def add_or_delete(held: Value | None, item: Item, values: Item) -> Value | None:
        given = present(operand(item, values))
        if held is None:
            return given if adding else None
        (kind,) = given
        if kind not in held:
            raise ValidationException(mismatch)
        if adding:
            return {kind: _sum(kind, held[kind], given[kind])}
        unwanted = set(given[kind])
        kept = [member for member in held[kind] if member not in unwanted]
        return {kind: kept} if kept else None

    return add_or_delete


def _sum(kind: str, held: Any, given: Any) -> Any:
    if kind == "N":
        return numbers.add(held, given)
    # Only AttributeUpdates can ADD to a list.
    return held + given if kind == "L" else list(dict.fromkeys(held + given))


def _change_members(members: Item, changes: Branches, item: Item, values: Item) -> Item:
    changed = members.copy()
    for name, change in changes.items():
        if isinstance(change, dict):
            changed[name] = _change_within(members.get(name), change, item, values)
        elif value := change(members.get(name), item, values):
            changed[name] = value
        else:
            changed.pop(name, None)
    return changed


def _change_within(held: Value | None, changes: Branches, item: Item, values: Item) -> Value:
    kind = "M" if names_members(changes) else "L"
    # Observed: even REMOVE needs the map or the list that its path leads through.
    if held is None or kind not in held:
        raise ValidationException(
            "The document path provided in the update expression is invalid for update"
        )
    if kind == "M":
        return {"M": _change_members(held["M"], changes, item, values)}
    # Observed: elements set past the end are appended in the order of their indexes.
    by_index: dict[Any, Value] = dict(enumerate(held["L"]))
    changed = _change_members(by_index, changes, item, values)
    return {"L": [changed[index] for index in sorted(changed)]}
