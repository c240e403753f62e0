"""The values of an index key that is made of several attributes, from each attribute's own."""

from functools import partial, reduce

from msgspec.structs import replace

from thermodynamo.files.yaml_fields import YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.key_values import pool_of
from thermodynamo.forecast.workload.scenario import Runs, Unique, ValueSpec, Weights, Zipf


def joined_values(node: YamlNode, key: str, parts: list[ValueSpec], is_sort: bool) -> ValueSpec:
    """`key` is the attributes' names joined by `+`, and `node` is blamed if they can't be."""
    varying = [each for each in parts if not isinstance(each, Zipf | Weights)]
    if not varying:
        return reduce(partial(_pairs, node, key), parts)
    if is_sort:  # It sorts by its first attribute, and only then by the next.
        return varying[0]
    return varying[0] if all(isinstance(each, Runs) for each in varying) else Unique()


def _pairs(node: YamlNode, key: str, first: ValueSpec, second: ValueSpec) -> ValueSpec:
    """Each value of one attribute with each of the other."""
    left, right = pool_of(key, first), pool_of(key, second)
    assert left is not None
    assert right is not None
    count = left.count * right.count
    if count == len(left.named) * len(right.named) <= limits.SAMPLE_VALUES:
        shares = [(f"{a}+{b}", x * y) for a, x in left.named for b, y in right.named]
        return Weights(tuple(sorted(shares, key=lambda each: (-each[1], each[0]))))
    for skewed, even in ((first, right), (second, left)):
        assert isinstance(skewed, Zipf | Weights)
        # Values that are equally likely divide the other's as shards would.
        if even.is_uniform and skewed.shards * even.count <= limits.SHARDS:
            return replace(skewed, shards=skewed.shards * even.count)
    if left.is_uniform or right.is_uniform:  # So many that no pair is common.
        return Zipf(min(count, limits.DISTINCT_VALUES))
    raise node.mistake(
        f"The attributes of {key} are skewed, and have too many pairs of values to list. Give "
        f"`values` for the whole key, as `{key}`."
    )
