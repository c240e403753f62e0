"""Any statement gets a result or a 400. PARTIQL_FUZZ_CASES makes the run longer."""

import os
import random
import re

import pytest

from tests.support.engine import Engine
from tests.support.requests import index, item, table
from tests.support.server import Refused

CASES = int(os.environ.get("PARTIQL_FUZZ_CASES", "1500"))
STATEMENTS = [
    "SELECT * FROM orders WHERE pk = 'a' AND sk = 1",
    "SELECT n, m.l[0] FROM orders WHERE pk IN ['a', ?] AND (sk < 2 OR sk BETWEEN 3 AND 4) ORDER BY pk DESC, sk",
    "SELECT n FROM orders.by_tag WHERE pk = 'a' AND (begins_with(tag, 't') OR tag = 'u') ORDER BY tag DESC",
    "SELECT * FROM orders WHERE NOT size(m) > 1 AND n IS NOT MISSING OR attribute_type(n, 'N') = true",
    "SELECT * FROM orders.by_n WHERE n = 1 AND sk <> 2 OR n = 2 AND contains(pk, ?)",
    "INSERT INTO orders VALUE {'pk': 'a', 'sk': 2, 'tag': 't', 'm': {'l': [1, <<2>>, null, ?]}}",
    "UPDATE orders SET n = n + 1, m.l = list_append(m.l, [?]) REMOVE tag WHERE pk = 'a' AND sk = 1 RETURNING MODIFIED NEW *",
    "FROM orders WHERE pk = 'a' AND sk = 1 SET ss = set_add(ss, <<'x'>>), k = if_not_exists(k, 1) - 2",
    "DELETE FROM orders WHERE pk = 'a' AND sk = 2 AND n IN (1, 2) RETURNING ALL OLD *",
    "EXISTS(SELECT * FROM orders WHERE pk = 'a' AND sk = 1 AND n IS NULL)",
]
SPLIT = [re.findall(r"'[^']*'|\w+|<<|>>|<>|\S", text) for text in STATEMENTS]
NAMES = ["pk", "sk", "n", "tag", "m.l", "m.l[1]", "size(n)", '""', "m['']"]
VALUES = ["'a'", "''", "1", "-2", "?", "true", "[]", "{}", "<<1>>", "MISSING", "1e125", "9" * 39]
WORDS = sorted({*NAMES, *VALUES, *"'\"`#;/\\\0é", *(word for each in SPLIT for word in each)})
PARAMETERS = [{"S": "a"}, {"S": ""}, {"N": "1"}, {"B": "AA=="}, {"SS": ["x"]}, {"M": {}}, {"L": 1}]


def make_statement(chance):
    if chance.random() < 0.15:
        words = chance.choices(WORDS, k=chance.randint(1, 20))
    else:
        words = list(chance.choice(SPLIT))
        for _ in range(chance.randint(0, 3)):
            at, other = chance.randrange(len(words)), chance.choice(SPLIT)
            start = chance.randrange(len(other))
            if words[at] in NAMES or words[at] in VALUES:
                words[at] = chance.choice(NAMES + VALUES)
                continue
            words[at : at + 1] = chance.choice(
                [
                    [""],
                    [chance.choice(WORDS)],
                    [words[at], *other[start : start + chance.randint(1, 8)]],
                    words[at : at + chance.randint(1, 4)] * chance.choice([2, 2, 120, 600]),
                ]
            )
    parameters = chance.choices(PARAMETERS, k=words.count("?"))
    return {"Statement": " ".join(words), "Parameters": parameters or None}


@pytest.mark.parametrize("seed", range(2))
def test_any_statement_gets_a_result_or_a_400(seed):
    chance, engine = random.Random(seed), Engine({"limits.scale": 1000})
    indexes = {"gsi": [index("by_n", "n:N")], "lsi": [index("by_tag", "pk tag", None, "KEYS_ONLY")]}
    engine.call("CreateTable", **table("pk sk:N", **indexes))
    succeeded = 0
    for case in range(CASES):
        if case % 100 == 0:
            engine.advance(1)
            engine.call("PutItem", TableName="orders", Item=item(pk="a", sk=1, n=1, m={"l": [1]}))
        given = make_statement(chance)
        for operation, request in [
            ("ExecuteStatement", given | {"Limit": 1}),
            ("BatchExecuteStatement", {"Statements": [given]}),
            ("ExecuteTransaction", {"TransactStatements": [given]}),
        ]:
            try:
                answer = engine.call(operation, **request)
                succeeded += operation == "ExecuteStatement"
                while "NextToken" in answer:
                    answer = engine.call(operation, **request, NextToken=answer["NextToken"])
            except Refused as refused:
                assert refused.status == 400, given  # noqa: PT017
    assert succeeded > CASES / 20  # Otherwise it has stopped reaching past the parser.
