"""A folder's listing stays short enough to read as a table of contents."""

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
