"""Evaluates Terraform's expressions. Numbers are floats, and whatever fails is an Unknown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.reading import TemplateReading
from thermodynamo.files.templates.terraform import hcl_functions as functions
from thermodynamo.files.templates.terraform.hcl_functions import MISUSE, Set, text, truth
from thermodynamo.files.templates.terraform.hcl_syntax import (
    Expression,
    bare,
    has_token,
    parts,
    spelling,
    unescaped,
)
from thermodynamo.files.templates.values import Unknown, first_unknown, joined


class Computed(dict[str, Any]):
    """A resource's attributes. A missing one is not an error: `terraform apply` may add it."""


def pairs(collection: Any) -> list[tuple[Any, Any]]:
    if isinstance(collection, dict):
        return [(key, collection[key]) for key in sorted(collection)]
    if isinstance(collection, Set):
        return [(each, each) for each in collection]
    if not isinstance(collection, list):
        raise TypeError
    return [(float(position), each) for position, each in enumerate(collection)]


@dataclass(frozen=True)
class Scope:
    """Evaluates expressions, with the names that `for`, `count` and `for_each` have bound."""

    reading: TemplateReading
    look_up: Callable[[list[str]], tuple[Any, list[str]]]  # Gives the steps that it leaves over.
    names: Mapping[str, Any] = field(default_factory=dict)

    def with_names(self, names: Mapping[str, Any]) -> "Scope":
        return replace(self, names={**self.names, **names})

    def value(self, tree: Expression) -> Any:
        self.reading.spend()
        tree = bare(tree)
        try:
            value = self._value(tree, parts(tree))
        except MISUSE:
            return Unknown(f"the expression on line {tree.meta.line} has no value", failed=True)
        if isinstance(value, Unknown) and tree.data != "get_attr_expr_term":
            return replace(value, direct=False)
        return value

    def _value(self, tree: Expression, children: list[Expression]) -> Any:
        match tree.data:
            case "int_lit" | "float_lit":
                return float(spelling(tree))
            case "literal_value":
                return {"true": True, "false": False, "null": None}[spelling(tree)]
            case "string":
                return self._string(children)
            case "tuple":
                return [self.value(each) for each in children]
            case "object":
                entries = [(self._key(key), self.value(each)) for key, each in map(parts, children)]
                return first_unknown([k for k, _ in entries]) or {text(k): v for k, v in entries}
            case "identifier" | "get_attr_expr_term":
                return self._reference(tree)
            case "index_expr_term":
                return self._step(self.value(children[0]), children[1])
            case "attr_splat_expr_term" | "full_splat_expr_term":
                return self._splat(self.value(children[0]), parts(children[1]))
            case "conditional":
                holds = self.value(children[0])
                return first_unknown(holds) or self.value(children[1 if truth(holds) else 2])
            case "unary_op":
                operand = self.value(children[0])
                negated = has_token(tree, "-")
                return first_unknown(operand) or (
                    -float(operand) if negated else not truth(operand)
                )
            case "binary_op":
                sign, right = parts(children[1])
                # The parser joins a line break before an operator to the operator.
                symbol = spelling(sign).split()[-1]
                return functions.operate(symbol, self.value(children[0]), self.value(right))
            case "function_call":
                return self._call(children)
            case "for_tuple_expr" | "for_object_expr":
                return self._for(tree, children)
        return Unknown(f"the kind of expression on line {tree.meta.line} is not evaluated")

    def _string(self, children: list[Expression]) -> Any:
        pieces = []
        for child in children:
            if not (inner := parts(child)):
                written = spelling(child)
                is_escaped = written.startswith(("$${", "%%{"))
                pieces.append(written[1:] if is_escaped else unescaped(written))
            elif inner[0].data == "interpolation":
                pieces.append(self.value(parts(inner[0])[0]))
            else:
                return Unknown(f"the directive on line {child.meta.line} is not evaluated")
        return pieces[0] if len(pieces) == 1 else joined(pieces)

    def _key(self, key: Expression) -> Any:
        (inner,) = parts(key)
        is_word = bare(inner).data in ("identifier", "keyword") and not has_token(inner, "(")
        return spelling(inner) if is_word else self.value(inner)

    def _reference(self, tree: Expression) -> Any:
        steps: list[str] = []
        while tree.data == "get_attr_expr_term":
            owner, attribute = parts(tree)
            steps.insert(0, spelling(parts(attribute)[0]))
            tree = bare(owner)
        if tree.data != "identifier":
            value = self.value(tree)
        elif spelling(tree) in self.names:
            value = self.names[spelling(tree)]
        else:
            value, steps = self.look_up([spelling(tree), *steps])
        for step in steps:
            value = _member(value, step)
        self.reading.spend(value)
        return value

    def _step(self, value: Any, step: Expression) -> Any:
        if step.data == "braces_index":
            return _member(value, self.value(parts(step)[0]))
        return _member(value, spelling(step)[1:])

    def _splat(self, value: Any, steps: list[Expression]) -> Any:
        if isinstance(value, Unknown):
            return value
        values = value if isinstance(value, list) else [] if value is None else [value]
        for step in steps:
            values = [self._step(each, step) for each in values]
        return values

    def _call(self, children: list[Expression]) -> Any:
        name = "::".join(spelling(each) for each in children if each.data == "identifier")
        listed = children[-1] if children[-1].data == "arguments" else None
        arguments = [self.value(each) for each in parts(listed)] if listed else []
        if listed and has_token(listed, "..."):
            if isinstance(arguments[-1], Unknown):
                return arguments[-1]
            arguments[-1:] = arguments[-1]
        working = [a for a in arguments if not ((u := first_unknown(a)) and u.failed)]
        if name == "try":
            return (working or arguments)[0]
        if name == "can":
            return first_unknown(working) or bool(working)
        self.reading.spend(result := functions.call(name, arguments))
        return result

    def _for(self, tree: Expression, children: list[Expression]) -> Any:
        *variables, source = parts(children[0])
        test = parts(children.pop())[0] if children[-1].data == "for_cond" else None
        collection = self.value(source)
        if isinstance(collection, Unknown):
            return collection
        rows = []
        for pair in pairs(collection):
            names = zip(map(spelling, variables), pair[-len(variables) :], strict=True)
            scope = self.with_names(dict(names))
            kept = True if test is None else scope.value(test)
            if isinstance(kept, Unknown):
                return kept
            if truth(kept):
                rows.append([scope.value(each) for each in children[1:]])
        if tree.data == "for_tuple_expr":
            return [value for (value,) in rows]
        if unknown := first_unknown([key for key, _ in rows]):
            return unknown
        groups: dict[str, list[Any]] = {}
        for key, value in rows:
            groups.setdefault(text(key), []).append(value)
        return groups if has_token(tree, "...") else {key: one for key, (one,) in groups.items()}


def _member(owner: Any, key: Any) -> Any:
    if isinstance(owner, Unknown) and owner.direct:
        return Unknown(owner.cause, failed=owner.failed)  # Text from its --var has no members.
    for each in (owner, key):
        if isinstance(each, Unknown):
            return each
    if isinstance(owner, list) and 0 <= (position := int(float(key))) < len(owner):
        return owner[position]
    if isinstance(owner, dict) and text(key) in owner:
        return owner[text(key)]
    if isinstance(owner, Computed):
        return Unknown(f"a resource's {quoted(text(key))} is known only once applied")
    return Unknown(f"there is no element {quoted(text(key))}", failed=True)


def conform(value: Any, kind: Expression, scope: Scope) -> Any:
    """Converts a variable's value to its declared type, and fills in optional attributes."""
    if value is None or isinstance(value, Unknown):
        return value
    kind = bare(kind)
    if kind.data != "function_call":
        converters: dict[str, Callable[[Any], Any]] = {
            "string": text,
            "number": float,
            "bool": truth,
        }
        return converters.get(spelling(kind), lambda each: each)(value)
    name, (inner, *_) = spelling(parts(kind)[0]), parts(parts(kind)[-1])
    if name in ("list", "set"):
        values = [conform(each, inner, scope) for _, each in pairs(value)]
        return functions.to_set(values) if name == "set" else values
    if name == "map":
        return {key: conform(each, inner, scope) for key, each in value.items()}
    if name == "optional":
        return conform(value, inner, scope)
    if name != "object":
        return value
    members = {}
    for key, member in map(parts, parts(bare(inner))):
        given, declared = value.get(spelling(key).strip('"')), bare(member)
        if given is None and declared.data == "function_call":
            given = next(map(scope.value, parts(parts(declared)[-1])[1:]), None)
        members[spelling(key).strip('"')] = conform(given, member, scope)
    return members
