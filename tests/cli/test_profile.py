import json
import re

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.support import applications as apps
from tests.support.every_request import create_orders, every_kind_of_request
from tests.support.load import put
from tests.support.requests import index, table
from thermodynamo import Database
from thermodynamo.cli.main import main
from thermodynamo.files.scenarios.patches import merged
from thermodynamo.recording.recorder import recording_to


@pytest.fixture
def run(capsys):
    def run(*arguments, command="profile"):
        capsys.readouterr()
        return main([command, *map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return apps.Shop.record(tmp_path_factory.mktemp("shop") / "run")


def test_limits_that_tie_and_patterns_that_only_a_filter_tells_apart(run, shop, tmp_path):
    with apps.recorded(tmp_path / "run") as engine:
        for name in ("STATS", "TOTALS"):
            put(engine, pk=name, sk="ALL")
        engine.call("Scan", TableName="orders", FilterExpression="attribute_exists(gift)")
    assert "At the same load comes" in run(tmp_path / "run")[1]
    for form in ("text", "markdown"):
        out = run(tmp_path / "run", "--baseline", shop, "--format", form)[1]
        assert "Scan orders, with attribute_exists(gift)" in out


def test_the_json_has_patterns_and_the_ceiling(run, shop):
    status, out, _ = run(shop, "--json")
    result = json.loads(out)
    counter = {
        "operation": "UpdateItem",
        "table": "orders",
        "index": None,
        "key": 'pk = "STATS" AND sk = "orders"',
        "calls": 200,
        "read_units": 0,
        "write_units": 200,
        "items_read": 0,
        "items_returned": 0,
        "call_sites": [],
    }
    assert (status, result["findings"]) == (0, [])
    assert result["patterns"][1].items() >= counter.items()
    assert (result["ceiling"]["times"], result["ceiling"]["calls_per_second"]) == (500, 2000)
    assert run(shop)[1].startswith("The ceiling is 2,000 calls a second, 500 times this traffic.")


@pytest.mark.parametrize(
    ("rate", "times"),
    [
        ("update-orders-stats=500/s", 2),
        ('pk = "STATS"=6000/min', 10),
        ("*=100/s", 20),
        ("UpdateItem=0/s", 20_000),
        ("*=0", None),
    ],
)
def test_a_rate_replaces_the_recorded_one(run, shop, rate, times):
    assert json.loads(run(shop, "--json", "--rate", rate)[1])["ceiling"]["times"] == times


def test_the_remedy_at_a_scale_is_what_simulate_gives_for_the_emitted_scenario(run, shop, tmp_path):
    path = tmp_path / "shop.yaml"
    status, out, _ = run(shop, "--json", "--scale", 600, "--emit-scenario", path)
    result = json.loads(out)
    assert (status, result["findings"][0]["code"]) == (1, "hot-key")
    assert result["outcome"]["failed"] > 0 == result["remedy"]["outcome"]["failed"]
    path.write_text(json.dumps(merged(yaml.safe_load(path.read_text()), result["remedy"]["patch"])))
    played = json.loads(run(path, "--json", "--no-fixes", command="simulate")[1])
    assert played["outcome"] == result["remedy"]["outcome"]


def test_every_kind_of_request_is_counted_and_can_be_played(run, tmp_path):
    with Database() as db, recording_to(tmp_path / "run", db._service.db):
        create_orders(db.client())
        units = sum(each for _, each in every_kind_of_request(db.client()))
    status, out, _ = run(tmp_path / "run", "--json", "--scale", 1, "--no-fixes")
    patterns = json.loads(out)["patterns"]
    assert (status, sum(e["read_units"] + e["write_units"] for e in patterns)) == (0, units)
    assert len({each["name"] for each in patterns}) == len(patterns)


def test_keys_stay_text(run, tmp_path):
    key = "\x1b[2J\n::error::x ##[group] <img src=x> [a](http://b) `c` **d** | @e"
    with apps.recorded(tmp_path / "run") as engine:
        for _ in range(30):
            put(engine, pk=key, sk="ALL")
    for style in ("text", "github", "markdown"):
        out = run(tmp_path / "run", "--format", style)[1]
        assert "img" in out
        assert not re.search(r"\x1b|##\[|^\s*::error", out, re.MULTILINE)
    html = MarkdownIt("commonmark").enable("table").render(out)
    assert not re.search("<img|<a |<strong>d", html)
    assert html.count("<td>") == 5
    assert "@e" not in re.sub("<code>.*?</code>", "", html)


def test_a_recording_that_is_cut_off_is_read_as_far_as_it_goes(run, tmp_path):
    path = apps.Shop.record(tmp_path / "run", seconds=300)
    path.write_bytes(path.read_bytes()[:-100])
    status, out, _ = run(path, "--json")
    recording = json.loads(out)["recording"]
    assert (status, recording["cut_off"]) == (0, True)
    assert 500 <= recording["calls"] < 1200
    assert "is cut off" in " ".join(run(path)[1].split())
    status, _, error = run(path, "--baseline", path)
    assert (status, "Give a whole recording as --baseline" in error) == (2, True)


def test_a_recording_with_no_calls_has_no_ceiling(run, tmp_path):
    path = apps.Shop.record(tmp_path / "run", rate=0)
    assert run(path)[1].startswith("It has no calls on items")
    assert "no calls to make a scenario of" in run(path, "--scale", 2)[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rate", "500/s"], "--rate takes PATTERN=500/s"),
        (["--rate", "STATS=fast"], "--rate takes a rate"),
        (["--rate", "update-order-stats=5/s"], "Did you mean update-orders-stats?"),
        (["--keys", "pk=lots"], "many, fixed, rising or a number"),
        (["--keys", "colour=many"], "There is no key 'colour'"),
        (["--scale", "nan"], "--scale takes a number"),
        (["--scale", "1e9"], "cannot be made a scenario"),
        (["--baseline", __file__], "is not a recording"),
        (["--ignore", "scans"], "Did you mean scan?"),
    ],
)
def test_bad_input_names_its_cause(run, shop, arguments, cause):
    status, out, error = run(shop, *arguments)
    assert (status, out) == (2, "")
    assert cause in error


def test_a_scenario_never_replaces_another_file(run, shop):
    before = shop.read_bytes()
    assert "is not a scenario that profile wrote" in run(shop, "--emit-scenario", shop)[2]
    assert shop.read_bytes() == before


def test_a_ceiling_that_one_index_key_sets_hangs_on_whether_that_splits(run, shop, tmp_path):
    with apps.recorded(tmp_path / "run", table("pk", gsi=[index("by_status", "status")])) as engine:
        for number in range(30):
            put(engine, pk=f"ORDER#{number}", status="NEW")
    out = " ".join(run(tmp_path / "run")[1].split())
    assert "This ceiling hangs on a guess: index.hot_key_splits." in out
    assert "=true, the ceiling is 40,000 calls a second" in out
    assert "=false, the ceiling is 1,000 calls a second, set by orders/by_status" in out
    assert json.loads(run(shop, "--json")[1])["certainty"]["firm"]
