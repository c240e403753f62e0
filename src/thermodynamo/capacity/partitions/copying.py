"""Copies a model in two steps, so that a server with thousands of partitions is hardly held up."""

import pickle
from collections import deque
from collections.abc import Iterable
from io import BytesIO
from operator import attrgetter
from typing import Any, Generic, TypeVar

from thermodynamo.capacity.bucket import Bucket
from thermodynamo.capacity.partitions.partition_map import Partition

_T = TypeVar("_T")

# Each is quicker than a true copy. What the lists and deques hold never changes.
_SHALLOW: dict[type, Any] = {list: tuple, deque: tuple, dict: dict.copy}


class FrozenCopy(Generic[_T]):
    """A model as it was when this was made, which is the quick step. `thaw` is the slow one.

    What partitions consist of is saved a field at a time, with no Python call for each object.
    The rest of the model is small, and is pickled.
    """

    def __init__(self, model: _T, partitions: Iterable[Partition]) -> None:
        wholes, file = list(partitions), BytesIO()
        lanes = [lane for each in wholes for lane in each.lanes.values()]
        buckets = [bucket for each in lanes for bucket in each.buckets.values()]
        self._queues: dict[int, deque[Any]] = {}

        def by_id(original: Any) -> Any:
            if type(original) is Bucket:
                buckets.append(original)
            elif type(original) is deque:
                self._queues[id(original)] = original.copy()
            return id, (id(original),)  # `_Thawing` puts its own function in place of `id`.

        pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = dict.fromkeys((Partition, Bucket, deque), by_id)
        pickler.dump(model)
        self._rest = file.getvalue()
        groups = wholes, lanes, buckets, [e.sample for e in wholes], [e.demand for e in lanes]
        self._groups = [(originals, _fields(originals)) for originals in groups]

    def thaw(self) -> _T:
        """A copy that shares nothing with the model or with other copies. Any thread may ask."""
        copies: dict[int, Any] = {key: queue.copy() for key, queue in self._queues.items()}
        for originals, _ in self._groups:
            copies.update((id(each), object.__new__(type(each))) for each in originals)
        for originals, fields in self._groups:
            made = [copies[id(each)] for each in originals]
            for name, (first, values) in fields.items():
                for each, value in zip(made, _thawed(first, values, copies), strict=True):
                    setattr(each, name, value)
        model: _T = _Thawing(self._rest, copies).load()
        return model


def _fields(originals: list[Any]) -> dict[str, tuple[Any, list[Any]]]:
    """By name: the first object's value, to show its type, and every object's."""
    fields = {}
    for kind in type(originals[0]).__mro__:
        for name in getattr(kind, "__slots__", ()):
            first, values = getattr(originals[0], name), map(attrgetter(name), originals)
            shallow = _SHALLOW.get(type(first))
            fields[name] = first, list(map(shallow, values) if shallow else values)
    return fields


def _thawed(first: Any, values: list[Any], copies: dict[int, Any]) -> Iterable[Any]:
    if type(first) is deque:
        return (deque(each, first.maxlen) for each in values)
    if type(first) is list:
        return map(list, values)
    if type(first) is dict:
        return ({key: copies[id(part)] for key, part in each.items()} for each in values)
    if type(first) is tuple:
        return (tuple([copies[id(part)] for part in each]) for each in values)
    return (copies[id(each)] for each in values) if hasattr(first, "__slots__") else values


class _Thawing(pickle.Unpickler):
    def __init__(self, pickled: bytes, copies: dict[int, Any]) -> None:
        super().__init__(BytesIO(pickled))
        self._copies = copies

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "id"):
            return self._copies.__getitem__
        return super().find_class(module, name)
