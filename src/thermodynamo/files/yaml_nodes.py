"""Parses YAML into nodes that keep their text and lines, within limits of depth and size."""

from pathlib import Path

import yaml

from thermodynamo.files.mistakes import mistake, unknown

MERGE = "tag:yaml.org,2002:merge"
NULL = "tag:yaml.org,2002:null"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def compose(path: Path, data: bytes, depth: int, most_nodes: int) -> yaml.Node | None:
    try:
        _check_extent(path, data, depth, most_nodes)
        root: yaml.Node | None = yaml.compose(data, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"{error.problem}"
        if error.context and error.context_mark:
            cause = f"{error.context} (line {error.context_mark.line + 1}), {cause}"
        raise mistake(path, line, f"This is not valid YAML: {cause}.") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise mistake(path, line, f"Save the file as UTF-8 text: {error.reason}.") from None
    return root


def _check_extent(path: Path, data: bytes, depth: int, most_nodes: int) -> None:
    """Measures the document as if its aliases were written out, before anything recurses in it."""
    nodes = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # The nodes and the height of each.
    opened: list[tuple[str | None, int]] = []  # Each collection's anchor, and the nodes before it.
    heights = [0]  # Of the tallest child so far, in the document and in each open collection.
    for event in yaml.parse(data, _LOADER):
        line, height = event.start_mark.line + 1 if event.start_mark else 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            heights.append(0)
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            height = heights.pop() + 1
            anchors[anchor] = (nodes - before, height)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, 0)
            nodes += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                names = [name for name in anchors if name]
                raise mistake(path, line, unknown("earlier anchor", str(event.anchor), names))
            count, height = anchors[event.anchor]
            nodes += count
        heights[-1] = max(heights[-1], height)
        if len(opened) + height > depth:
            raise mistake(path, line, f"Nesting may be at most {depth} deep.")
        if nodes > most_nodes:
            raise mistake(path, line, f"Aliases may expand to at most {most_nodes:,} values.")
