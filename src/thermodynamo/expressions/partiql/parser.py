"""Parses a statement's clauses."""

from functools import lru_cache

from msgspec import structs

from thermodynamo.expressions.partiql.literals import SEVERAL_ITEMS
from thermodynamo.expressions.partiql.syntax import Assignment, Ordering, Syntax, Term
from thermodynamo.expressions.partiql.terms import TermParser
from thermodynamo.expressions.partiql.tokens import malformed
from thermodynamo.items.errors import ValidationException

EXISTS_OUT_OF_PLACE = "EXISTS can only be used in ExecuteTransaction write requests."

_LEFT_OVER = "Unexpected token after expression"
_RETURNED = ("ALL OLD", "ALL NEW", "MODIFIED OLD", "MODIFIED NEW")


@lru_cache(maxsize=256)
def parse(statement: str) -> Syntax:
    return _Parser(statement).statement()


class _Parser(TermParser):
    _aliased = False

    def statement(self) -> Syntax:
        if self.accept("SELECT"):
            syntax = self._select()
        elif self.accept("EXISTS", "(", "SELECT"):
            syntax = structs.replace(self._select(), verb="EXISTS")
            self.expect(")", "Expected RIGHT_PAREN")
        elif self.accept("INSERT", "INTO"):
            syntax = self._insert()
        elif self.accept("UPDATE"):
            syntax = self._update()
        elif self.accept("FROM"):
            syntax = self._update_from()
        elif self.accept("DELETE"):
            syntax = self._delete()
        else:
            raise self._bare_term()
        self._finish()
        return structs.replace(syntax, aliased=self._aliased, parameter_count=self.parameter_count)

    def _finish(self) -> None:
        ended = self.accept(";")
        if self.peek().kind != "end":
            raise malformed("Unexpected token after semicolon" if ended else _LEFT_OVER)

    def _bare_term(self) -> ValidationException:
        """Observed: any term is a whole statement to AWS's grammar, and is refused later."""
        term = self.term()
        self._finish()
        if term.kind in ("Call", "Operator"):
            return ValidationException(EXISTS_OUT_OF_PLACE)
        kind = "Id" if len(term.steps) == 1 else term.kind
        return ValidationException(f"Unsupported operation: {kind}")

    def _select(self) -> Syntax:
        if self.peek().word in ("DISTINCT", "VALUE") and self.peek(1).word != "FROM":
            raise ValidationException(f"Unsupported token in expression: {self.peek().word}")
        self.accept("VALUE")  # Only with nothing to select, which is then a syntax error.
        self.accept("ALL")
        columns: list[Term] = []
        if not self.accept("*"):
            while not columns or self.accept(","):
                columns.append(self.term())
                self._alias()
        self.expect("FROM", "Expected FROM after select list")
        source, where = self._source(self.term()), self._where()
        order: list[Ordering] = []
        if self.accept("ORDER", "BY"):
            while not order or self.accept(","):
                key = self.term()
                order.append(Ordering(key, not self.accept("ASC") and self.accept("DESC")))
        for clause in ("GROUP BY", "HAVING", "LIMIT"):
            if self.accept(*clause.split()):
                raise ValidationException(f"Unsupported clause: {clause} at {self.peek().place}")
        return Syntax("SELECT", source, where, columns=tuple(columns), order=tuple(order))

    def _insert(self) -> Syntax:
        target = self.simple_path()
        if not self.accept("VALUE"):
            self.term()
            self._finish()
            raise ValidationException(SEVERAL_ITEMS)
        item = self.term()
        return Syntax("INSERT", _names(target), item=item, returning=self._returning())

    def _update(self) -> Syntax:
        source, assignments = self._source(self.simple_path()), self._assignments()
        where = self._where()
        return Syntax("UPDATE", source, where, assignments=assignments, returning=self._returning())

    def _update_from(self) -> Syntax:
        """Observed: `FROM t WHERE ... SET ...` is an update too."""
        source, where = self._source(self.term()), self._where()
        assignments = self._assignments()
        return Syntax("UPDATE", source, where, assignments=assignments, returning=self._returning())

    def _delete(self) -> Syntax:
        self.expect("FROM", "Expected FROM after DELETE")
        source, where = self._source(self.simple_path()), self._where()
        return Syntax("DELETE", source, where, returning=self._returning())

    def _source(self, term: Term) -> tuple[str, ...]:
        self._alias()
        return _names(term)

    def _alias(self) -> None:
        introduced = self.accept("AS") or self.accept("AT") or self.accept("BY")
        if self.peek().kind in ("name", "quoted"):
            self.take()
            self._aliased = True
        elif introduced:
            raise malformed("Expected identifier for AS-alias")

    def _where(self) -> Term | None:
        return self.term() if self.accept("WHERE") else None

    def _assignments(self) -> tuple[Assignment, ...]:
        assignments = []
        while self.peek().word in ("SET", "REMOVE"):
            setting = self.take().word == "SET"
            assignments.append(self._assignment(setting))
            while self.accept(","):
                assignments.append(self._assignment(setting))
        if not assignments:
            raise malformed("Expected data manipulation")
        return tuple(assignments)

    def _assignment(self, setting: bool) -> Assignment:
        target = self.simple_path()
        if not setting:
            return Assignment(target, None)
        self.expect("=", "Expected '='")
        return Assignment(target, self.term())

    def _returning(self) -> str | None:
        if not self.accept("RETURNING"):
            return None
        for returned in _RETURNED:
            if self.accept(*returned.split(), "*"):
                return returned
        raise malformed("Expected ( MODIFIED | ALL ) ( NEW | OLD ) in each returning element.")


def _names(source: Term) -> tuple[str, ...]:
    names = tuple(step for step in source.steps if isinstance(step, str))
    if source.kind != "Path" or names != source.steps:
        raise ValidationException(f"Unexpected from source at {source.token.place}")
    return names
