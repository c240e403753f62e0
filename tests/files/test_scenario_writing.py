"""A scenario that is written, and then read, is the same scenario."""

from pathlib import Path

import pytest
import yaml
from msgspec import to_builtins

from tests.support.scenarios import play, random_scenario
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.files.scenarios.writing import scenario_document

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
EVERY_KEY = """
duration: 3h
model: {control.delays: none, limits.scale: 0.5, index.buffer_units: unlimited, split.after: 90s}
tables:
  orders:
    key: [pk, sk]
    read: {min: 5, max: 50, scale_out: false}
    write: {min: 5, max: 900, target: 55.5%, start: 70, scale_in: false,
            scale_out_cooldown: 2m, scale_in_cooldown: 10m}
    partitions: 3
    indexes:
      near: {key: [pk, other], local: true, projection: keys}
      far: {key: [other], read: 1, write: 2, projection: 200B, warm: {read: 9000}}
  events: {key: [id], write: {max_on_demand: 300}, warm: {write: 20000}}
traffic:
  puts:
    {table: orders, operation: put, item_size: 1500B, from: 1500ms, until: 2h, retries: java,
     timeout: 250ms, rate: {ramp: {0s: 1/min, 1h: 9/s}},
     values: {pk: {by_partition: [1, 0, 2]}, sk: increasing, other: {weights: {"007": 2, "no": 1}}}}
  queries:
    {table: orders, operation: query, index: near, consistent: true, rate: {1m: 5/s, 2m: 0/s},
     values: {pk: {zipf: 50, exponent: 1.5}}}
  measured:
    {table: orders, operation: put, values: {pk: unique, sk: unique, other: constant}, rate: 1/s,
     units: {table: 2.5, far: 0.05}, until: 3m}
  of_an_index:
    {table: orders, operation: scan, index: far, units: {table: 9}, rate: 1/s, until: 3m}
  scans: {table: events, operation: scan, rate: 1/h}
functions:
  job:
    {table: events, values: {id: {runs: 10}}, items: 100, items_per_invocation: 10, timeout: 1m,
     invoke_next: before-writes, memory: 1GB, on_error: stop, async_retries: 0, concurrency: 0,
     max_event_age: 2m}
actions:
  - {at: 1m, stop: job}
  - {at: 2m, update: orders/far, write: {min: 3, max: 9}}
  - {at: 3m, update: orders, read: 7}
  - {at: 4m, delete: orders/far}
  - {at: 5m, restore: events, to: 0s}
expect:
  - {value: traffic/puts/failed, max: 0}
  - {value: traffic/puts/failed, at: 0s, min: 0}
  - {value: traffic/puts/failed, between: [0s, 1h], min: 1, max: 2}
"""


def flat(value, path=()):
    """Every plain value in it, by its path."""
    if isinstance(value, dict | list | tuple):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {p: v for key, each in pairs for p, v in flat(each, (*path, key)).items()}
    return {path: pytest.approx(value, rel=1e-5) if isinstance(value, float) else value}


def assert_round_trip(path, folder):
    scenario, copy = read_scenario(path), folder / "copy" / path.name
    copy.parent.mkdir()
    copy.write_text(yaml.safe_dump(scenario_document(scenario), sort_keys=False))
    before, after = (
        flat(to_builtins(each, enc_hook=lambda rate: rate.points))
        for each in (scenario, read_scenario(copy))
    )
    assert after == before


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples(path, tmp_path):
    assert_round_trip(path, tmp_path)


@pytest.mark.parametrize("seed", [None, *range(20)])
def test_every_key_and_random_scenarios(seed, tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text(EVERY_KEY if seed is None else yaml.safe_dump(random_scenario(seed)))
    assert_round_trip(path, tmp_path)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "capacity",
    [
        {"write": {"max_on_demand": 2}},
        {"read": 1, "write": {"min": 1, "max": 9, "start": 2, "scale_out": False}},
    ],
)
def test_a_maximum_on_demand_or_a_start_that_cannot_scale_holds_the_rate(capacity, exact):
    puts = {"table": "things", "operation": "put", "values": {"id": "unique"}, "rate": "4/s"}
    document = {
        "duration": "10m",
        "model": {"burst.seconds": 0},
        "tables": {"things": {"key": ["id"], **capacity}},
        "traffic": {"puts": puts},
    }
    assert play(document, exact=exact).traffic["puts"]["accepted"] == pytest.approx(1200, rel=0.01)


@pytest.mark.parametrize(
    ("capacity", "cause"),
    [
        ({"read": 5, "write": {"max_on_demand": 2}}, "needs both `read` and `write`"),
        ({"read": 5, "write": {"min": 5, "max": 9, "start": 10}}, "start must be .* 5 to 9"),
        ({"warm": {"writes": 5}}, "writes"),
    ],
)
def test_capacity_that_contradicts_itself(capacity, cause):
    with pytest.raises(ThermodynamoError, match=cause):
        play({"duration": "1m", "tables": {"things": {"key": ["id"], **capacity}}})
