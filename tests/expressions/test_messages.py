"""AWS's wording, and which fault it names when an expression has several."""

import pytest

from tests.expressions.shorthand import read, refusal

PARENTHESES = "The expression has redundant parentheses;"
RESERVED = "Attribute name is a reserved keyword; reserved keyword: "
UNKNOWN = "Invalid function name; function: "
MISPLACED = "The function is not allowed to be used this way in an expression; function: "
NO_NAME = "An expression attribute name used in the document path is not defined; attribute name: "
NO_VALUE = "An expression attribute value used in expression is not defined; attribute value: "
COUNT = "Incorrect number of operands for operator or function; operator or function: "
TYPE = "Incorrect operand type for operator or function; operator or function: "
ACTION_TYPE = "Incorrect operand type for operator or function; operator: "
NEEDS_PATH = "Operator or function requires a document path; operator or function: "
DISTINCT = "The first operand must be distinct from the remaining operands for this operator or function; operator: "
CLASH = "Two document paths {} with each other; must remove or rewrite one of these paths; path one: {}, path two: {}".format
BOUNDS = "The BETWEEN operator requires {}; lower bound operand: AttributeValue: {}, upper bound operand: AttributeValue: {}".format
SYNTAX = 'Syntax error; token: "{}", near: "{}"'.format
TOO_MANY = "The expression contains too many operators; operator count: 301"

# fmt: off
CONDITIONS = [
    ("", "The expression can not be empty;"),
    (" ", SYNTAX("<EOF>", " ")),
    ("a", SYNTAX("<EOF>", "a")),
    ("(a)", SYNTAX("<EOF>", ")")),
    ("a = b AND c", SYNTAX("<EOF>", "c")),
    ("(NOT a)", SYNTAX(")", "a)")),
    ("a > 4", SYNTAX("4", "> 4")),
    ("a == b", SYNTAX("=", "== b")),
    ("a = b = c", SYNTAX("=", "b = c")),
    ("(a = b) = c", SYNTAX("=", ") = c")),
    ("a IN ()", SYNTAX(")", "()")),
    ("a[007] = b", SYNTAX("0", "007")),
    ("a[-1] = b", SYNTAX("-", "[-1")),
    ("a > :x.b", SYNTAX(".", ":x.b")),
    ("ü > a", SYNTAX("ü", "ü >")),
    ("remove = a", SYNTAX("remove", "remove =")),
    ("attribute_exists(_x)", SYNTAX("_", "(_x")),
    ("((a = b))", PARENTHESES),
    ("a = a AND a > ((views))", PARENTHESES),
    ("a BETWEEN (((b.c)).d) AND c", PARENTHESES),
    ("ATTRIBUTE_EXISTS(views)", UNKNOWN + "ATTRIBUTE_EXISTS"),
    ("if_not_exists(a, b) = c", "The function is not allowed in a condition expression; function: if_not_exists"),
    ("size(views)", MISPLACED + "size"),
    ("NOT size(a)", MISPLACED + "size"),
    ("a IN (b, attribute_exists(c))", MISPLACED + "attribute_exists"),
    (":missing < a.abOrT", RESERVED + "abOrT"),
    ("size = a", RESERVED + "size"),
    ("a[2147483648] = b", "List index is not within the allowable range; index: [2147483648]"),
    ("a" + ".a" * 32 + " = b", "The document path has too many nesting levels; nesting levels: 33"),
    ("begins_with(a.#missing)", NO_NAME + "#missing"),
    ("a = :missing AND begins_with(b, :one)", NO_VALUE + ":missing"),
    ("begins_with(b, :one) AND a = :missing", TYPE + "begins_with, operand type: N"),
    ("size(a, b) > c", COUNT + "size, number of operands: 2"),
    ("contains(a, #a)", DISTINCT + "contains, first operand: [a]"),
    ("a.b[1] <> a.b[1]", DISTINCT + "<>, first operand: [a, b, [1]]"),
    ("attribute_exists(:x)", NEEDS_PATH + "attribute_exists"),
    (":yes >= a", TYPE + ">=, operand type: BOOL"),
    ("a BETWEEN :list AND :list", TYPE + "BETWEEN, operand type: L"),
    ("size(size(a)) > b", TYPE + "size, operand type: N"),
    ("attribute_type(a, :one)", TYPE + "attribute_type, operand type: N"),
    ("attribute_type(a, b)", TYPE + "attribute_type, operand type: {NS,SS,L,BS,N,M,B,BOOL,NULL,S}"),
    ("attribute_type(a, :x)", "Invalid attribute type name found; type: x, valid types: {B,NULL,SS,BOOL,L,BS,N,NS,S,M}"),
    ("a BETWEEN :one AND :x", BOUNDS("same data type for lower and upper bounds", "{N:1}", "{S:x}")),
    ("a BETWEEN :ten AND :two", BOUNDS("upper bound to be greater than or equal to lower bound", "{N:10}", "{N:2}")),
    (f"a IN ({','.join([':x'] * 101)})", "The IN operator is provided with too many operands; number of operands: 101"),
    (" OR ".join(["a<b"] * 151), TOO_MANY),
    ("NOT " * 1000 + "a<b", TOO_MANY.replace("301", "1001")),
    ("(" * 4096, SYNTAX("<EOF>", "(")),
    ("a=b".ljust(4097), "Expression size has exceeded the maximum allowed size; expression size: 4097"),
]

UPDATES = [
    ("INVALID SYNTAX HERE", SYNTAX("INVALID", "INVALID SYNTAX")),
    ("SET _x = :x", SYNTAX("_", "SET _x")),
    ("SET a = :x,", SYNTAX("<EOF>", ",")),
    ("SET a = b + c + d", SYNTAX("+", "c + d")),
    ("SET a = (b + c) + d", SYNTAX("+", ") + d")),
    ("SET a = if_not_exists(a, b + c)", SYNTAX("+", "b + c")),
    ("ADD a b", SYNTAX("b", "a b")),
    ("REMOVE :x", SYNTAX(":x", "REMOVE :x")),
    ("SET a = ((b + c))", PARENTHESES),
    ("SET #missing = f(b) SET abort = b", RESERVED + "abort"),
    ("SET #missing = f(b) SET c = b", UNKNOWN + "f"),
    ("SET a = size(b)", "The function is not allowed in an update expression; function: size"),
    ("remove #missing SET a = b REMOVE c", 'The "REMOVE" section can only be used once in an update expression;'),
    ("SET a = :missing, #missing = b", NO_NAME + "#missing"),
    ("SET a = :missing, a = b", NO_VALUE + ":missing"),
    ("SET d[1] = b, d.b = b, a[1].b = b REMOVE #a", CLASH("overlap", "[a, [1], b]", "[a]")),
    ("REMOVE a.c SET a[1] = b", CLASH("conflict", "[a, c]", "[a, [1]]")),
    ("SET b = list_append(:x, c) ADD a :list", ACTION_TYPE + "ADD, operand type: LIST, typeSet: ALLOWED_FOR_ADD_OPERAND"),
    ("DELETE a :one", ACTION_TYPE + "DELETE, operand type: NUMBER, typeSet: ALLOWED_FOR_ADD_OPERAND"),
    ("SET a = list_append(list_append(a, b), c)", "The function is not allowed to be used this way in an expression; function: list_append"),
    ("SET a = list_append(a, list_append(b, c))", "The function is not allowed to be used this way in an expression; function: list_append"),
    ("SET a = list_append(b)", COUNT + "list_append, number of operands: 1"),
    ("SET a = if_not_exists(if_not_exists(a, b), c)", NEEDS_PATH + "if_not_exists"),
    ("SET a = list_append(a, :xy)", TYPE + "list_append, operand type: SS"),
    ("SET a = a - :x", TYPE + "-, operand type: S"),
    ("SET " + ",".join(f"a{n}=b+c" for n in range(301)), TOO_MANY),
]

PROJECTIONS = [
    ("!!!", SYNTAX("!", "!!")),
    ("pk, _x", SYNTAX("_", ", _x")),
    ("a b", SYNTAX("b", "a b")),
    ("#missing, name", RESERVED + "name"),
    ("a, a, #missing", NO_NAME + "#missing"),
    ("a, #a", CLASH("overlap", "[a]", "[a]")),
    ("a, a.b.c", CLASH("overlap", "[a]", "[a, b, c]")),
    ("a[0], a.b", CLASH("conflict", "[a, [0]]", "[a, b]")),
]

OPERATOR = "Invalid operator used in KeyConditionExpression: "
CLAUSE = "Invalid condition in KeyConditionExpression: "
RULE = "Invalid KeyConditionExpression: KeyConditionExpressions "
KEY_CONDITIONS = [
    ("a = :x OR b = :x", OPERATOR + "OR"),
    ("NOT a = :x", OPERATOR + "NOT"),
    ("a = :x AND b <> :x", OPERATOR + "<>"),
    ("a IN (:x)", OPERATOR + "IN"),
    ("contains(a, :x)", OPERATOR + "contains"),
    ("begins_with(:x, a)", CLAUSE + "begins_with operator must have the key attribute as its first operand"),
    ("a = b", CLAUSE + "Multiple attribute names used in one condition"),
    (":x = :y", CLAUSE + "No key attribute specified"),
    ("size(a) = :one", RULE + "cannot contain nested operations"),
    ("a[0] = :x", RULE + "cannot have conditions on nested attributes"),
    ("a > :x AND #a < :y", RULE + "must only contain one condition per key"),
]
# fmt: on


@pytest.mark.parametrize(
    ("keyword", "parameter", "text", "message"),
    [
        pytest.param(keyword, parameter, text, message, id=f"{keyword}-{text[:40]}")
        for keyword, parameter, cases in [
            ("condition", "ConditionExpression", CONDITIONS),
            ("filter", "FilterExpression", CONDITIONS[:2]),
            ("update", "UpdateExpression", UPDATES),
            ("projection", "ProjectionExpression", PROJECTIONS),
        ]
        for text, message in cases
    ],
)
def test_refusal(keyword, parameter, text, message):
    assert refusal(read, **{keyword: text}) == f"Invalid {parameter}: {message}"


@pytest.mark.parametrize(("text", "message"), KEY_CONDITIONS)
def test_key_condition_refusal(text, message):
    assert refusal(read, key_condition=text) == message
