"""Writes a scenario file with a patch applied, keeping its comments and its layout."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from thermodynamo.files.scenarios.patches import ScenarioFile, merged
from thermodynamo.json_types import Json

# Where a scenario names other files. `*` is any name.
_PATHS = [
    ("tables", "*", "from"),
    ("traffic", "*", "rate", "csv"),
    ("traffic", "*", "rate", "metrics"),
    ("traffic", "*", "values", "*", "sample"),
    ("functions", "*", "values", "*", "sample"),
]


def patched_text(file: ScenarioFile, patch: Json, folder: Path) -> str:
    """The text of the patched file, for saving in `folder`."""
    writer = YAML()
    writer.preserve_quotes, writer.width = True, 1 << 20
    writer.indent(mapping=2, sequence=4, offset=2)
    root = writer.load(file.data.replace(b"\r\n", b"\n"))
    root = _patched(root, patch)
    source, target = os.path.realpath(file.path.parent), os.path.realpath(folder)
    for keys in _PATHS if source != target else ():
        root = _patched(root, _moved(merged(file.document, patch), keys, source, target) or {})
    text = io.StringIO()
    writer.dump(root, text)
    return text.getvalue()


def _moved(value: Any, keys: tuple[str, ...], source: str, target: str) -> Any:
    """A patch that makes the relative paths under these keys lead from another folder."""
    if not keys:
        path = str(value).strip()
        if os.path.isabs(path):
            return None
        folder, name = os.path.split(os.path.join(source, path))
        return Path(
            os.path.relpath(os.path.join(os.path.realpath(folder), name), target)
        ).as_posix()
    members = value.items() if isinstance(value, dict) else ()
    moved = {
        n: _moved(each, keys[1:], source, target) for n, each in members if keys[0] in (n, "*")
    }
    return {name: each for name, each in moved.items() if each} or None


def _patched(node: Any, patch: Any) -> Any:
    if isinstance(patch, list):
        return _listed(node, patch)
    if not isinstance(patch, dict):
        return patch
    if not isinstance(node, CommentedMap):
        return _on_one_line(merged(None, patch))
    keys = {str(key): key for key in node}
    own = {key for key, _ in node.non_merged_items()}
    # What has an anchor is used elsewhere too, and a merged key can't be removed from here.
    if patch and (node.anchor.value or (node.merge and None in patch.values())):
        node, own = _copied(node), set(node)
    for name, value in patch.items():
        key = keys.get(name, name)
        if value is None:
            node.pop(key, None)
        else:
            node[key] = _patched(node[key] if key in own else _copied(node.get(key)), value)
    return node


def _listed(node: Any, entries: list[Any]) -> Any:
    """A list in which each entry that was there before keeps its comment."""
    if not (entries and isinstance(entries[0], dict)):
        return _on_one_line(entries)
    before, listed = node if isinstance(node, CommentedSeq) else CommentedSeq(), CommentedSeq()
    for entry in entries:
        if entry in before:
            position = before.index(entry)
            listed.append(before[position])
            if position in before.ca.items:
                listed.ca.items[len(listed) - 1] = before.ca.items[position]
        else:
            listed.append(_on_one_line(entry))
    listed.ca.comment = before.ca.comment
    return listed


def _copied(node: Any) -> Any:
    """A copy that shares nothing with the original, and has no anchors or merge keys."""
    if not isinstance(node, CommentedMap | CommentedSeq):
        return node
    copy: CommentedMap | CommentedSeq
    if isinstance(node, CommentedMap):
        copy = CommentedMap((key, _copied(each)) for key, each in node.items())
    else:
        copy = CommentedSeq(map(_copied, node))
    copy.ca.comment = node.ca.comment
    copy.ca.items.update(node.ca.items)
    if node.fa.flow_style():
        copy.fa.set_flow_style()
    return copy


def _on_one_line(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
