"""PartiQL statements, as the trees that expressions become.

    text ── tokens ── parser, terms ──▶ syntax ── translation, literals ──▶ statements

`read_statement` is the way in. It needs no table; `branches` then tells, given a table's key, what
a WHERE clause says about it.
"""

from thermodynamo.expressions.partiql.literals import check_parameters
from thermodynamo.expressions.partiql.statements import (
    DeleteStatement,
    ExistsStatement,
    InsertStatement,
    SelectStatement,
    Statement,
    UpdateStatement,
)
from thermodynamo.expressions.partiql.translation import read_statement

__all__ = [
    "DeleteStatement",
    "ExistsStatement",
    "InsertStatement",
    "SelectStatement",
    "Statement",
    "UpdateStatement",
    "check_parameters",
    "read_statement",
]
