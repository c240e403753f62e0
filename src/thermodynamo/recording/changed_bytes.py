"""How much of an item a write changed."""

from thermodynamo.items.values import Item, Value, check_value


def changed_bytes(old: Item, new: Item) -> int:
    """The size of the values that were set or removed, looking inside maps, lists and sets."""
    size_bytes = 0
    for name, value in new.items():
        before = old.get(name)
        if before != value:
            size_bytes += _in_value(before, value) if before else len(name) + check_value(value)
    if old.keys() != new.keys():
        size_bytes += sum(len(name) + check_value(old[name]) for name in old.keys() - new.keys())
    return size_bytes


def _in_value(old: Value, new: Value) -> int:
    ((kind, content),) = new.items()
    if kind not in old or isinstance(content, str | bool):
        return check_value(new)
    if kind == "M":
        return changed_bytes(old[kind], content)
    if kind != "L":
        members = list(set(old[kind]) ^ set(content))
        return check_value({kind: members}) if members else 0
    shorter, longer = sorted((old[kind], content), key=len)
    if shorter == longer[len(longer) - len(shorter) :]:  # It grew or shrank at its front.
        return sum(map(check_value, longer[: len(longer) - len(shorter)]))
    in_place = (
        _in_value(*pair) for pair in zip(old[kind], content, strict=False) if pair[0] != pair[1]
    )
    return sum(in_place) + sum(map(check_value, longer[len(shorter) :]))
