"""Whatever an application does, every unit is in a pattern, and in the scenario that they make."""

import os
from random import Random

import pytest

from tests.support.applications import profiled, recorded
from tests.support.requests import index, item, table, values
from thermodynamo.capacity.settings import read_settings
from thermodynamo.forecast.run import forecast
from thermodynamo.profile.load import RecordedLoad
from thermodynamo.profile.scenario import scenario_file

TEXTS = [
    "STATS",
    "yes",
    "1",
    " a\n",
    "é#",
    "USER#{}",
    "2026-01-0{}",
    "A#2026-01-01T00:00:0{}",
    "{}",
]


def random_request(random, texts, design):
    row = {name: random.choice(each).format(random.randint(1, 9)) for name, each in texts.items()}
    row["n"] = random.randrange(3)
    key = item(
        **{each["AttributeName"]: row[each["AttributeName"]] for each in design["KeySchema"]}
    )
    indexes = design.get("GlobalSecondaryIndexes", []) + design.get("LocalSecondaryIndexes", [])
    read = random.choice([design, *indexes])
    where = {"IndexName": read["IndexName"]} if read in indexes else {}
    asked = [each["AttributeName"] for each in read["KeySchema"]][: random.randint(1, 2)]
    operators = ["=", random.choice(["=", ">"])]
    query = {
        "KeyConditionExpression": " AND ".join(map("{0} {1} :{0}".format, asked, operators)),
        "ExpressionAttributeValues": values(**{name: row[name] for name in asked}),
    }
    change = {"UpdateExpression": "SET a = :a", "ExpressionAttributeValues": values(a=row["a"])}
    return random.choice(
        [
            ("PutItem", {"Item": item(**row, text="x" * random.randrange(6000))}),
            ("PutItem", {"Item": key}),
            ("UpdateItem", {"Key": key, **change}),
            ("DeleteItem", {"Key": key}),
            ("GetItem", {"Key": key, "ConsistentRead": random.random() < 0.5}),
            ("Query", query | where),
            ("Scan", where),
        ]
    )


# The first has more patterns than a scenario's table may have.
@pytest.mark.parametrize("seed", range(12, 14 + int(os.environ.get("SEEDS", "0"))))
def test_units_are_kept(tmp_path, seed):
    random = Random(seed)
    key, units = random.choice(["pk", "pk sk", "pk n:N"]), random.choice([None, (900, 900)])
    keys = random.sample(["a", "a n:N", "sk pk", "n:N a"], random.randint(0, 3))
    gsi = [index(f"global{n}", each, units) for n, each in enumerate(keys)]
    lsi = [index("local", "pk a")] * (key != "pk" and random.random() < 0.4)
    design, consumed = table(key, units, gsi=gsi, lsi=lsi), 0
    texts = {name: random.sample(TEXTS, random.randint(1, 4)) for name in ("pk", "sk", "a")}
    with recorded(tmp_path / "run", design) as engine:
        for _ in range(200):
            engine.advance(0.5)
            operation, request = random_request(random, texts, design)
            request |= {"TableName": "orders", "ReturnConsumedCapacity": "TOTAL"}
            consumed += engine.call(operation, **request)["ConsumedCapacity"]["CapacityUnits"]
    patterns = profiled(tmp_path / "run")["patterns"]
    assert sum(each["read_units"] + each["write_units"] for each in patterns) == consumed
    _, scenario = scenario_file(RecordedLoad(tmp_path / "run", read_settings({})), 1)
    per_s = sum(e.rate.constant_at(0) * sum(e.units.values()) for e in scenario.traffic.values())
    assert per_s == pytest.approx(consumed / 100, rel=1e-3)
    assert forecast(scenario).failed == 0
