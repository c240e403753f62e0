"""An attribute's values, counted in a file of real items."""

import json
from collections import Counter

from thermodynamo.files.data_files import named_path
from thermodynamo.files.items.export_folders import data_files_of
from thermodynamo.files.items.reader import find_items
from thermodynamo.files.mistakes import mistake, quoted, unknown
from thermodynamo.files.yaml_fields import YamlNode
from thermodynamo.forecast.workload import limits
from thermodynamo.items.keys import MAX_PARTITION_KEY_BYTES


def count_values(node: YamlNode, attribute: str) -> Counter[str]:
    """Items without the attribute are passed over."""
    path = named_path(node)
    counts: Counter[str] = Counter()
    first, is_known = None, False
    for found in find_items(path, {attribute: "S"}):
        first = first or found
        is_known = is_known or attribute in found.item
        match found.item.get(attribute):
            case None | {"S": ""} | {"NULL": True}:
                continue
            case {"S": value} | {"N": value} | {"B": value}:
                counts[value] += 1
            case other:
                raise found.mistake(
                    f"As a key, {attribute} must be a string, a number or binary, "
                    f"not {quoted(json.dumps(other))}."
                )
        if len(value.encode()) > MAX_PARTITION_KEY_BYTES:
            raise found.mistake(f"A key may have at most {MAX_PARTITION_KEY_BYTES:,} bytes.")
        if len(counts) > limits.SAMPLE_VALUES:
            raise found.mistake(
                f"A sample may have at most {limits.SAMPLE_VALUES:,} distinct values. "
                f"Use fewer items, or describe {attribute} as `unique`, `uniform` or `zipf`."
            )
    if first and not is_known:
        raise first.mistake(unknown("attribute", attribute, first.item))
    if not counts:
        raise mistake(path, 1, f"No item here has a value for {attribute}.")
    for part in data_files_of(path):
        for each in filter(None, (part.path, part.manifest)):
            node.origin.on_input(each)
    return counts
