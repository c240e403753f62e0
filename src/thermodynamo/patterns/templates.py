"""Key templates, such as `ORDER#<uuid>`: the labels in a key, and a placeholder for each value."""

import re
from collections.abc import Sequence
from functools import lru_cache

from thermodynamo.findings.wording import key_value

ANY = "<id>"
# Words for things of which an application has a few, however much it is used.
FEW_WORDS = frozenset(
    """active all category config configuration count counter counters country global kind level
    meta metadata open pending priority queue region seq sequence settings shard singleton state
    statistics stats status summary system tier total totals type""".split()  # noqa: SIM905
)

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_TYPED = re.compile(
    rf"""(?<![0-9a-zA-Z])(?:
        (?P<uuid>{_UUID})
      | (?P<time>\d{{4}}-\d\d-\d\d[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)
      | (?P<date>(?:19|20)\d\d[-/][01]\d(?:[-/][0-3]\d(?:T\d\d)?)?)
      | (?P<ulid>0[0-9A-HJKMNP-TV-Z]{{25}})
    )(?![0-9a-zA-Z])""",
    re.VERBOSE,
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++")
_PLACEHOLDER = re.compile(r"<(?:uuid|time|date|ulid|email|id)>")
_SEPARATOR = re.compile(r"([#|:/]+)")
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{0,39}")
_PREFIX = re.compile(r"(?:[a-z]{3,20}|[A-Z]{3,20})[-_](?=.*[0-9<])")  # As in `user-12`.
_NUMBER = re.compile(r"-?[0-9.]+")
_RANDOM_NAME = re.compile(rf"(?<![0-9a-zA-Z])(?:{_UUID}|(?=[a-f]*[0-9])[0-9a-f]{{8,}}(?![g-z]))")
_ZEROS = str.maketrans("123456789", "0" * 9)

COARSEST = 2


@lru_cache(maxsize=4096)
def template_of(text: str, coarseness: int = 0) -> str:
    """With a `coarseness` of 1 only a first label is kept, and with 2 none is."""
    if coarseness >= COARSEST:
        return ANY
    return _labelled(_typed(text).translate(_ZEROS), coarseness)


def _typed(text: str) -> str:
    if "@" in text:
        text = _EMAIL.sub("<email>", text)
    return _TYPED.sub(lambda found: f"<{found.lastgroup}>", text)


@lru_cache(maxsize=4096)
def _labelled(typed: str, coarseness: int) -> str:
    """Labels and values are taken to alternate, as in `ORG#acme#USER#ann`."""
    parts = _SEPARATOR.split(typed)
    wants_label = True
    for position in range(0, len(parts), 2):
        part, following = parts[position], "".join(parts[position + 2 : position + 3])
        if not part:
            continue
        names_next = len(parts) > 1 and following not in ("<date>", "<time>")
        is_label = wants_label and _WORD.fullmatch(part) and (part.isupper() or names_next)
        if coarseness:
            has_value = is_label and position + 1 < len(parts)
            return "".join(parts[: position + 2]) + ANY if has_value else ANY
        if not (is_label or part.lower() in FEW_WORDS):
            prefix = found[0] if wants_label and (found := _PREFIX.match(part)) else ""
            value = part[len(prefix) :]
            parts[position] = prefix + (value if _PLACEHOLDER.fullmatch(value) else ANY)
        wants_label = not is_label
    return "".join(parts)


def spelled(kind: str, text: str) -> str:
    """A template or a value of a key attribute of this type, as it stands in an expression."""
    return text if kind != "S" and "<" in text else key_value({kind: text})


def is_literal(template: str) -> bool:
    return not _PLACEHOLDER.search(template)


def labels_of(template: str) -> list[str]:
    return [each for each in _SEPARATOR.split(_PLACEHOLDER.sub("#", template))[::2] if each]


def described(template: str, texts: Sequence[str]) -> str:
    """A template that says more of each `<id>`, given some keys that it stands for."""
    parts = _SEPARATOR.split(template)
    rows = [_SEPARATOR.split(_typed(text)) for text in texts]
    if not rows or any(len(row) != len(parts) for row in rows):
        return template
    for position, part in enumerate(parts):
        if part.endswith(ANY):
            prefix = part.removesuffix(ANY)
            values = {row[position].removeprefix(prefix) for row in rows}
            if all(map(_NUMBER.fullmatch, values)):
                parts[position] = f"{prefix}<number>"
            elif len(values) == 1 and len(texts) > 1 and _WORD.fullmatch(word := values.pop()):
                parts[position] = prefix + word
    return "".join(parts)


@lru_cache(maxsize=4096)
def common_name(table: str) -> str:
    """One name for the tables that tests name at random: `orders-3f9a01bc` is `orders-ID`."""
    name = _RANDOM_NAME.sub("ID", table)
    return "table-ID" if name == "ID" else name
