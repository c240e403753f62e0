import random

import pytest
from botocore.exceptions import ClientError

from tests.support.engine import Engine
from tests.support.requests import index, item, plain, table

TABLE = table(
    "pk sk:N",
    gsi=[index("by_tag", "tag", projection="KEYS_ONLY")],
    lsi=[index("by_rank", "pk rank:N", projection="KEYS_ONLY")],
)
ROWS = [
    {"pk": pk, "sk": sk, "tag": "xy"[sk % 2], "rank": sk // 2, "n": sk * 10, "m": {"l": [pk, sk]}}
    for pk in "abc"
    for sk in (1, 2, 3)
]


def fill(server, rows):
    server.call("CreateTable", **TABLE)
    for row in rows:
        server.call("PutItem", TableName="orders", Item=item(**row))


@pytest.fixture
def run(server, client):
    fill(server, ROWS)
    return lambda text, **members: client.execute_statement(Statement=text, **members)


def keys(page):
    return " ".join(f"{each['pk']['S']}{each['sk']['N']}" for each in page["Items"])


# fmt: off
READS = [
    ("orders WHERE pk = 'a' AND sk = 2", "a2", 0.5),
    ("orders WHERE pk = 'a'", "a1 a2 a3", 0.5),
    ("orders WHERE pk = 'a' AND sk > 1 AND 3 > sk", "a2", 0.5),
    ("orders WHERE pk = 'a' AND sk > 1 AND 3 > sk ORDER BY sk", "a2", 0.5),
    ("orders WHERE pk = 'a' AND sk BETWEEN 2 AND 2", "a2", 0.5),
    ("orders WHERE pk = 'a' AND (n = 10 OR n = 30) ORDER BY sk DESC", "a3 a1", 0.5),
    ("orders WHERE pk = 'a' AND sk IN [3, 9, 1]", "a1 a3", 1.5),
    ("orders WHERE pk = 'a' AND (sk < 2 OR sk > 2) ORDER BY sk DESC", "a3 a1", 1),
    ("orders WHERE pk = 'a' AND sk <> 1 OR pk = 'a' AND sk = 2", "a2 a3", 0.5),
    ("orders WHERE pk = 'a' AND (sk = 1 OR n = 20) AND (sk = 2 OR n = 10)", "a1 a2", 0.5),
    ("orders WHERE pk = 'b' AND sk = 1 OR pk = 'a' AND n = 20", "a2 b1", 1),
    ("orders WHERE pk IN ['a', 'b'] AND pk > 'a' AND sk = 1", "b1", 1),
    ("orders WHERE pk IN ['b', 'a'] AND sk < 3 ORDER BY pk, sk", "a1 a2 b1 b2", 1),
    ("orders WHERE pk IN ['a', 'b'] AND sk < 3 ORDER BY pk DESC", "b2 b1 a2 a1", 1),
    ("orders WHERE pk = 'a' AND pk = 'b'", "", 0),
    ("orders WHERE pk > 'b' AND m.l[1] = 2", "c2", 2),
    ("orders.by_rank WHERE pk = 'a' AND rank = 0", "a1", 0.5),
    ("orders.by_tag WHERE tag = 'x' AND pk = 'c'", "c2", 0.5),
]
REFUSALS = [
    ("* FROM absent", "Requested resource not found"),
    ("* FROM orders.absent", "does not have the specified index$"),
    ("n, m.l FROM orders.by_tag", r"Global secondary index by_tag does not project \[n, m\]"),
    ("* FROM orders.by_rank WHERE pk = 'a' AND n = 1", r"one or more filter attributes: \[n\]"),
    ("* FROM orders WHERE pk = 1", "should match its data type in table's schema: Key pk"),
    ("* FROM orders WHERE pk = true", "Key name: pk, Key type: BOOL"),
    ("* FROM orders WHERE pk = 'a' AND (sk <= 2 OR sk >= 2)", "Overlapping conditions"),
    ("* FROM orders WHERE pk = 'a' AND (sk = 2 OR n = 2)", "Overlapping conditions"),
    ("* FROM orders WHERE pk = 'a' AND (NOT sk = 2 OR n = 2)", "Primary key attribute: sk"),
    (f"* FROM orders WHERE pk IN {[str(n) for n in range(51)]}", "Too many decomposed"),
    ("* FROM orders WHERE pk = 'a'" + " AND sk IN [1, 2]" * 40, "Too many decomposed"),
    ("* FROM orders ORDER BY sk", "Must have WHERE clause"),
    ("* FROM orders WHERE n = 1 ORDER BY sk", "non-optional hash key"),
    ("* FROM orders WHERE pk = 'a' ORDER BY n", "Attribute n in ORDER BY"),
    ("* FROM orders WHERE pk IN ['a', 'b'] ORDER BY sk", "Must have hash key in ORDER BY"),
]
PAGINGS = [
    ("orders WHERE pk = 'a' AND sk = 1", [("a1", 0.5)]),
    ("orders WHERE pk = 'a' AND sk IN [1, 3]", [("a1", 0.5), ("a3", 0.5)]),
    ("orders WHERE pk = 'a' AND sk IN [1, 9]", [("a1", 0.5), ("", 0.5)]),
    ("orders WHERE pk = 'a' AND sk IN [0, 2]", [("a2", 1)]),
    ("orders WHERE pk = 'a' AND sk >= 2 ORDER BY sk DESC", [("a3", 0.5), ("a2", 0.5)]),
    ("orders.by_rank WHERE pk = 'a' AND rank IN [0, 9]", [("a1", 0.5), ("", 0.5)]),
]
# fmt: on


def pages(run, text, **members):
    found = [run(text, **members)]
    while "NextToken" in found[-1]:
        found.append(run(text, NextToken=found[-1]["NextToken"], **members))
    return found


def test_each_branch_costs_what_its_query_would(run):
    for source, expected, units in READS:
        page = run(f"SELECT * FROM {source}", ReturnConsumedCapacity="TOTAL")
        assert (keys(page), page["ConsumedCapacity"]["CapacityUnits"]) == (expected, units), source


def test_refusals(run):
    for text, message in REFUSALS:
        with pytest.raises(ClientError, match=message):
            run(f"SELECT {text}")


def test_pages_end_on_a_closed_bound(run):
    for source, expected in PAGINGS:
        found = pages(run, f"SELECT * FROM {source}", Limit=1, ReturnConsumedCapacity="TOTAL")
        assert [(keys(p), p["ConsumedCapacity"]["CapacityUnits"]) for p in found] == expected


def test_columns_are_named_by_the_end_of_their_path(run):
    text = "SELECT n, m.l, m.l[1], gone FROM orders WHERE pk = ? AND sk = ?"
    (found,) = run(text, Parameters=[{"S": "a"}, {"N": "2.0"}])["Items"]
    assert plain(found) == {"n": 20, "l": ["a", 2], "l[1]": 2}


def test_a_local_index_fetches_for_columns_but_not_for_a_filter(run):
    page = run("SELECT n FROM orders.by_rank WHERE pk = 'a'", ReturnConsumedCapacity="INDEXES")
    assert sorted(plain(each)["n"] for each in page["Items"]) == [10, 20, 30]
    assert page["ConsumedCapacity"]["Table"] == {"CapacityUnits": 1.5}
    assert run("SELECT * FROM orders.by_rank WHERE n = 10")["Items"] == []
    with pytest.raises(ClientError, match="Strongly consistent read is not supported"):
        run("SELECT * FROM orders.by_tag", ConsistentRead=True)


def test_limits_and_tokens(run, server):
    text = "SELECT * FROM orders WHERE pk = 'a'"
    first = server.call("ExecuteStatement", Statement=text, Limit=1.5)
    assert first["LastEvaluatedKey"] == item(pk="a", sk=1)
    assert keys(run(text, NextToken=first["NextToken"], Limit=2**63)) == "a2 a3"
    for members, message in [
        ({"NextToken": first["NextToken"]}, "NextToken does not match request"),
        ({"NextToken": "é"}, "Invalid NextToken"),
        ({"Limit": 0}, "Value '0' at 'limit' failed to satisfy constraint"),
    ]:
        with pytest.raises(ClientError, match=message):
            run(text + " ", **members)


def test_a_page_of_many_keys_stops_after_a_megabyte():
    engine = Engine({"limits.scale": 1000})
    fill(engine, [{"pk": "a", "sk": sk, "pad": "x" * 300_000} for sk in range(6)])
    text = "SELECT pk, sk FROM orders WHERE pk = 'a' AND sk IN [0, 1, 2, 3, 4, 5]"
    found = pages(lambda t, **m: engine.call("ExecuteStatement", Statement=t, **m), text)
    assert [keys(page) for page in found] == ["a0 a1 a2 a3", "a4 a5"]


@pytest.mark.parametrize("seed", range(5))
def test_paging_gives_each_item_once(seed):
    chance, engine = random.Random(seed), Engine({"limits.scale": 1000})
    rows = [
        {"pk": pk, "sk": sk, "tag": chance.choice("xyz"), "rank": chance.randrange(4)}
        for pk in "abcd"
        for sk in chance.sample(range(-5, 15), 10)
    ]
    fill(engine, rows)

    def run(text, **members):
        return engine.call("ExecuteStatement", Statement=text, **members)

    for _ in range(60):
        low, high = sorted(chance.sample(range(-2, 8), 2))
        chosen, way = chance.sample("abcde", chance.randint(1, 3)), chance.choice(["ASC", "DESC"])
        source, key = chance.choice([("orders", "sk"), ("orders.by_rank", "rank")])
        condition, holds = chance.choice(
            [
                (f"{key} BETWEEN {low} AND {high}", range(low, high + 1)),
                (f"{key} IN [{high}, {low}]", (low, high)),
                (
                    f"({key} <= {low} OR {key} > {high})",
                    {*range(-5, low + 1), *range(high + 1, 15)},
                ),
                (f"{key} <> {low}", set(range(-5, 15)) - {low}),
            ]
        )
        text, attribute, allowed = chance.choice(
            [
                (f"{source} WHERE {condition}", "pk", "abcd"),
                (f"{source} WHERE pk IN {chosen} AND {condition}", "pk", chosen),
                (f"{source} WHERE pk IN {chosen} AND {condition} ORDER BY pk, {key} {way}", "pk", chosen),
                (f"orders.by_tag WHERE tag IN ['z', 'x'] AND {condition}", "tag", "xz" * (key == "sk")),
            ]
        )  # fmt: skip
        if not allowed:
            continue
        text = f"SELECT * FROM {text}"
        paged = " ".join(map(keys, pages(run, text, Limit=chance.randint(1, 12)))).split()
        expected = [
            f"{r['pk']}{r['sk']}" for r in rows if r[attribute] in allowed and r[key] in holds
        ]
        assert paged == keys(run(text)).split(), text
        assert sorted(paged) == sorted(expected), text
