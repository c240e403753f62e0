"""The example scenarios that come with the package."""

import os
from itertools import takewhile
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]


def examples() -> dict[str, Path]:
    # A wheel has them inside the package, and a checkout beside `src`.
    packed = _PACKAGE / "examples"
    folder = packed if packed.is_dir() else _PACKAGE.parent.parent / "examples"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def example_name(given: Path) -> str | None:
    """The name in `NAME`, `NAME.yaml` or `examples/NAME.yaml`."""
    return given.name.removesuffix(".yaml") if str(given.parent) in (".", "examples") else None


def find_scenario(given: Path) -> Path:
    """The scenario file at a path or, if there is none, the example of that name."""
    if os.path.lexists(given) and not os.path.isdir(given):
        return given
    return examples().get(example_name(given) or "", given)


def summary(example: Path) -> str:
    """The first sentence of an example's opening comment."""
    lines = takewhile(lambda line: line.startswith("#"), example.read_text("utf-8").splitlines())
    sentence, stop, _ = " ".join(line.lstrip("# ") for line in lines).partition(". ")
    return sentence + stop.strip()


def find_collected(given: Path) -> Path:
    """The file at a path or, if there is none, what AWS would show of the example of that name."""
    example = None if os.path.lexists(given) else examples().get(example_name(given) or "")
    seen = example and example.with_suffix(".collected.jsonl")
    return seen if seen and seen.exists() else given
