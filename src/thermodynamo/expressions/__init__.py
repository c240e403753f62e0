"""Conditions, updates, projections and key conditions, however a request spells them.

    text ── tokens ── parser ── checks ──┐           ┌─▶ condition
                                         ├─▶ tree ───┼─▶ update
    the older parameters ── legacy ──────┘           ├─▶ projection
                                                     └─▶ key_condition

`request.read_expressions` and `legacy.read_legacy` are the ways in. Anything else that can build
a tree can run it with the `compile_*` functions.
"""

from thermodynamo.expressions.condition import Condition, compile_condition
from thermodynamo.expressions.key_condition import KeyComparison
from thermodynamo.expressions.legacy import (
    AttributeValueUpdate,
    ExpectedAttributeValue,
    LegacyCondition,
    read_legacy,
)
from thermodynamo.expressions.projection import Projection, compile_projection
from thermodynamo.expressions.request import Expressions, read_expressions
from thermodynamo.expressions.update import UPDATE_TOO_LARGE, Update, compile_update

__all__ = [
    "UPDATE_TOO_LARGE",
    "AttributeValueUpdate",
    "Condition",
    "ExpectedAttributeValue",
    "Expressions",
    "KeyComparison",
    "LegacyCondition",
    "Projection",
    "Update",
    "compile_condition",
    "compile_projection",
    "compile_update",
    "read_expressions",
    "read_legacy",
]
