"""Expressions, legacy parameters and PartiQL statements as text, with a `?` for each value.

Give these only what has passed validation: in anything else, a value could stand anywhere.
"""

import re
from collections.abc import Mapping

from thermodynamo.expressions.legacy import (
    AttributeValueUpdate,
    ExpectedAttributeValue,
    LegacyCondition,
)

_MAX_NAME_CHARACTERS = 255

_PLACEHOLDER = re.compile(r"[#:][A-Za-z0-9_]+")
_LITERAL = re.compile(
    r"""(?=["'0-9.iftn/-])(?:
        (?P<kept>"(?:[^"]|"")*+"|\bIS\s++(?:NOT\s++)?NULL\b)
      | (?P<comment>--[^\n]*+|/\*.*?\*/)
      | '(?:[^']|'')*+'
      | (?<![\w$])(?:-?[0-9.]*[0-9]\.?(?:e[+-]?[0-9]++)?|(?:TRUE|FALSE|NULL)(?![\w$])))""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# A run of values, or a map, list or set of nothing else. Its length would tell of the item.
_COMPOUND = re.compile(r"\?(?: ?[,:] ?\?)++|\{[ ?]*+\}|<<[ ?]*+>>|(?<=[:,=]) ?\[[ ?]*+\]")


def redact_expression(text: str, names: Mapping[str, str]) -> str:
    """`#s = :open` becomes `status = ?`."""
    resolved = _PLACEHOLDER.sub(lambda found: names.get(found[0], "?")[:_MAX_NAME_CHARACTERS], text)
    return _collapsed(resolved)


def redact_statement(text: str) -> str:
    """A PartiQL statement without its literals and comments."""
    return _collapsed(
        _LITERAL.sub(lambda found: found["kept"] or (" " if found["comment"] else "?"), text)
    )


def redact_legacy(
    given: list[str]
    | Mapping[str, LegacyCondition | ExpectedAttributeValue | AttributeValueUpdate],
    conditional_operator: str | None,
) -> str:
    """A parameter such as `Expected` or `AttributesToGet`, with the operators that it was given."""
    if isinstance(given, list):
        return ", ".join(given)
    clauses, joint = [], f" {conditional_operator or 'AND'} "
    for name, each in given.items():
        if isinstance(each, AttributeValueUpdate):
            clauses.append(f"{each.action or 'PUT'} {name}{'' if each.value is None else ' ?'}")
            joint = ", "
        else:
            is_absent = isinstance(each, ExpectedAttributeValue) and each.exists is False
            operator = each.comparison_operator or ("NULL" if is_absent else "EQ")
            clauses.append(f"{name} {operator}{'' if operator.endswith('NULL') else ' ?'}")
    return joint.join(clauses)


def _collapsed(text: str) -> str:
    text, count = " ".join(text.split()), 1
    while count:
        text, count = _COMPOUND.subn(lambda found: " ?" if found[0][0] == " " else "?", text)
    return text
