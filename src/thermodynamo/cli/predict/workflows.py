"""Output for a GitHub workflow: annotations, and text that its runner takes for no command."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thermodynamo.cli.control.explain import wrapped
from thermodynamo.cli.terminal.text import printable

LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def paragraph(text: str, first: str) -> str:
    return "\n".join(map(inert, wrapped(text, first).split("\n")))


def inert(line: str) -> str:
    """A workflow's runner obeys `::` at the start of a line, and `##[` anywhere in one."""
    line = printable(line).replace("##[", r"#\x23[")
    return line.replace("::", r"\x3a:", 1) if line.lstrip().startswith("::") else line


def annotation(level: str, place: Mapping[str, Any], title: str, paragraphs: list[str]) -> str:
    """`place` has a `file` and a `line`, or is empty."""
    where = {"file": _in_repository(place["file"]), "line": str(place["line"])} if place else {}
    properties = where | {"title": title}
    spelled = ",".join(
        f"{name}={escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {spelled}::{'%0A'.join(map(escaped, paragraphs))}"


def _in_repository(file: str) -> str:
    """GitHub knows a file only by its plain path from the checkout, wherever a step runs."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve(), Path(file).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else file


def escaped(text: str) -> str:
    return inert(text).replace("%", "%25")
