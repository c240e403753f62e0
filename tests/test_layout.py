"""A folder's listing reads as a table of contents, and a class's name has one meaning."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent
MOST_FILES = 20


def files_in(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("[!.]*"))
    return [p.relative_to(ROOT) for p in paths if p.is_file() and not is_generated(p)]


def is_generated(path):
    return not {"__pycache__", "node_modules"}.isdisjoint(path.parts)


def test_no_folder_holds_too_many_files():
    counts = Counter(str(path.parent) for path in files_in("src", "tests"))
    assert counts["src/thermodynamo"] > 0
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}


def test_no_two_classes_share_a_name():
    """Except in `api`, whose shapes and errors have the names that AWS gave them."""
    ours = [p for p in files_in("src") if p.suffix == ".py" and "api" not in p.parts]
    names = [re.findall(r"^class ([A-Z]\w*)", (ROOT / p).read_text(), re.M) for p in ours]
    counts = Counter(name for each in names for name in each)
    assert counts["TableModel"] == 1
    assert [name for name, count in counts.items() if count > 1] == []
