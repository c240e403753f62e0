"""What a sample shows of keys, and what it must not be taken to show."""

from datetime import timedelta
from random import Random

import pytest

from tests.support.designs import (
    START,
    checked,
    day,
    one_of,
    rows,
    skewed,
    timestamp,
    unique,
    verdicts,
)
from tests.support.requests import index, table

BY_STATUS = table("id", gsi=[index("by_status", "status created")])
COLLECTIONS = table("pk sk")
EPOCH = int(START.timestamp())


@pytest.mark.parametrize("count", [10, 1500])
@pytest.mark.parametrize("key", ["status", "status created"])
def test_one_value_for_an_index_key_is_named_with_its_limit(key, count):
    request = table("id", gsi=[index("by_status", key)])
    figures, (finding,) = checked(
        request, rows(count, id=unique, status="NEW", created=timestamp), write=5000
    )
    assert (finding["code"], finding["severity"]) == ("index-hot-key", "error")
    assert (finding["index"], finding["key"]) == ("by_status", {"status": {"S": "NEW"}})
    assert figures["max_writes_per_second"] == 1000
    assert figures["limited_by"]["index"] == "by_status"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [60, 1000])
def test_five_keys_take_five_partitions_worth(count, seed):
    items = rows(count, seed, id=unique, status=one_of(5), created=timestamp)
    figures, findings = checked(BY_STATUS, items, write=5000)
    assert verdicts(findings) == []
    assert figures["max_writes_per_second"] >= 5000


@pytest.mark.parametrize("count", [1, 2, 5, 20, 100, 400])
@pytest.mark.parametrize("keys", [unique, one_of(200), one_of(5000)])
def test_well_spread_keys_raise_no_alarm(keys, count):
    for seed in range(5):
        items = rows(count, seed, id=unique, status=keys, created=timestamp)
        figures, findings = checked(BY_STATUS, items, write=4000)
        assert (findings, figures["max_writes_per_second"]) == ([], 40_000)


def test_the_first_page_of_a_scan_is_not_taken_for_few_keys():
    items = rows(60, pk=lambda n, _: f"customer-{n // 20}", sk=timestamp)
    figures, findings = checked(COLLECTIONS, items, write=4000)
    assert findings == []
    assert "start of a Scan" in figures["notes"][-1]


@pytest.mark.parametrize(
    ("units", "rates", "severity"),
    [
        (None, {}, "warning"),
        (None, {"write": 1000}, "warning"),
        (None, {"write": 1001}, "error"),
        ((5, 1000), {}, "warning"),
        ((5, 3000), {}, "error"),
        ((5, 3000), {"write": 500}, "warning"),
    ],
)
def test_an_error_needs_a_stated_rate_or_a_declared_capacity_to_fail_at(units, rates, severity):
    request = table("id", units, gsi=[index("by_status", "status", units)])
    _, findings = checked(request, rows(50, id=unique, status="NEW"), **rates)
    assert verdicts(findings) == [("index-hot-key", severity)]


def test_few_values_are_pointed_out_however_little_capacity_there_is():
    request = table("id", (5, 5), gsi=[index("by_status", "status", (5, 5))])
    (finding,) = checked(request, rows(300, id=unique, status=one_of(3)))[1]
    assert finding["severity"] == "warning"
    assert "one of only 3 values of status" in finding["message"]


def test_a_failure_that_the_sample_is_too_small_to_prove_is_a_warning():
    def severity(count):
        status = lambda n, random: "whale" if n % 4 == 0 else unique(n, random)  # noqa: E731
        items = rows(count, id=unique, status=status, created=timestamp)
        return verdicts(checked(BY_STATUS, items, write=5000)[1])

    assert severity(40) == [("index-hot-key", "warning")]
    assert severity(2000) == [("index-hot-key", "error")]


def test_skew_is_found_among_more_keys_than_are_held():
    figures, findings = checked(COLLECTIONS, rows(10_000, pk=skewed(0.2), sk=timestamp), write=8000)
    assert verdicts(findings) == [("increasing-sort-key", "error")]
    assert figures["hot_keys"][0]["share"] == pytest.approx(0.2, rel=0.05)
    assert figures["partition_keys"] == pytest.approx(8000, rel=0.05)


def at(n):
    return START + timedelta(hours=5 * n)


@pytest.mark.parametrize(
    "key",
    [
        day,
        lambda n, _: f"DAY#{at(n):%Y%m%d}",
        lambda n, _: f"{at(n):%d/%m/%Y}",
        lambda n, _: f"{at(n):%Y-%m}",
        lambda n, _: f"{at(n):%Y-%m-%dT%H}",
        lambda n, _: f"{at(n):%Y-%m-%d}T00:00:00.000Z",
        lambda n, _: str(EPOCH + 3600 * n),
        "2026-03-01",
        lambda n, _: f"{at(n):%Y%m%d%H}",
        lambda n, _: f"LOG#{at(n):%Y#%m#%d}",
        lambda n, _: f"{at(n).year}-{at(n).month}-{at(n).day}",
        lambda n, _: f"{at(n).month}/{at(n).day}/{at(n):%y}",
        lambda n, _: f"{at(n):%d-%b-%y}".upper(),
        lambda n, _: f"{at(n):%d %B %Y}",
        lambda n, _: f"{at(n):%a %b %d %Y}",
        lambda n, _: f"{at(n):%A, %B %d, %Y}",
        lambda n, _: f"{at(n):%Y-%b-%d}",
        lambda n, _: f"{at(n):%b-%Y}",
    ],
)
def test_a_date_is_one_value_at_any_moment(key):
    figures, findings = checked(COLLECTIONS, rows(300, pk=key, sk=unique), write=2000)
    assert verdicts(findings) == [("date-key", "error")]
    assert figures["max_writes_per_second"] == 1000


@pytest.mark.parametrize(
    ("key", "limit"),
    [
        (lambda n, r: f"{day(n, r)}#{r.randrange(8)}", 8000),
        (lambda n, r: f"{unique(n, r)}#{day(n, r)}", 40_000),
        (lambda n, r: f"{r.randrange(1940, 2010)}-0{r.randrange(1, 9)}-1{n % 9}", 40_000),
        (lambda n, r: str(r.randrange(10**9, 4 * 10**9)), 40_000),
        (lambda n, r: str(r.randrange(10**5, 10**8)), 40_000),
        (lambda n, r: str(200_000 + n), 40_000),
        (lambda n, r: str(20_260_000 + n), 40_000),
        (lambda n, r: str(2_026_030_000 + n), 40_000),
        (lambda n, r: f"{r.randrange(1, 13)}/{r.randrange(1, 29)}/{n % 100:02}", 40_000),
        (lambda n, r: f"{r.randrange(1, 29)} May {r.randrange(1940, 2010)}", 40_000),
        (lambda n, r: f"{r.randrange(9)}.{r.randrange(30)}.{r.randrange(20, 30)}", 40_000),
        (lambda n, r: f"2026-03-{r.randrange(8)}", 8000),
        (timestamp, 40_000),
    ],
)
def test_shards_births_and_numbers_are_not_todays_date(key, limit):
    figures, findings = checked(COLLECTIONS, rows(1000, pk=key, sk=unique), write=4000)
    assert (verdicts(findings), figures["max_writes_per_second"]) == ([], limit)


def ulid(n, random):
    number = (EPOCH + n) * 1000 << 80 | random.getrandbits(80)
    return "".join(
        "0123456789ABCDEFGHJKMNPQRSTVWXYZ"[number >> 5 * i & 31] for i in range(25, -1, -1)
    )


def uuid7(n, random):
    time, rest = f"{(EPOCH + n) * 1000:012x}", unique(n, random)
    return f"{time[:8]}-{time[8:]}-7{rest[15:]}"


@pytest.mark.parametrize(
    "created",
    [
        timestamp,
        ulid,
        uuid7,
        lambda n, r: f"ORDER#{timestamp(n, r)}#{unique(n, r)}",
        lambda n, _: str((EPOCH + n) * 1000 + 17),
        lambda n, _: f"invoice-{n:08}",
    ],
)
def test_a_sort_key_is_seen_to_rise_in_an_export_which_has_no_order(created):
    items = list(rows(200, id=unique, status="NEW", created=created))
    Random(0).shuffle(items)
    assert checked(BY_STATUS, items)[0]["limited_by"]["obstacle"] == "increasing-sort-key"


def test_a_sort_key_is_seen_to_rise_from_the_order_of_a_log():
    items = rows(300, pk=one_of(2), sk=lambda n, r: f"{n * 977:08x}z")
    assert checked(COLLECTIONS, items)[0]["max_writes_per_second"] == 2000


@pytest.mark.parametrize("sort", [unique, lambda n, r: f"{r.randrange(10**10):010}"])
def test_random_sort_keys_split_even_when_a_scan_has_sorted_them(sort):
    items = sorted(rows(300, pk="all", sk=sort), key=lambda each: each["sk"])
    figures, findings = checked(COLLECTIONS, items, write=4000)
    assert figures["max_writes_per_second"] == 40_000
    assert verdicts(findings) == [("hot-key", "warning")]
    assert "gives 4,000 after about" in findings[0]["message"]


def test_a_local_index_blocks_that_split_and_spends_the_tables_units():
    request = table("pk sk", lsi=[index("by_other", "pk other")])
    figures, findings = checked(request, rows(99, pk="all", sk=unique, other=unique), write=600)
    assert figures["max_writes_per_second"] == 500
    assert verdicts(findings)[0] == ("lsi-blocks-split", "error")


def test_the_capacity_that_limits_a_local_index_is_its_tables():
    request = table("pk sk", lsi=[index("by_other", "pk other")])
    figures, _ = checked(request, rows(99, pk=unique, sk=unique, other=unique))
    cause = figures["indexes"]["by_other"]["reads_limited_by"]
    assert (cause["cause"], cause["index"]) == ("quota", None)


def test_one_item_limits_reads_too():
    figures, findings = checked(table("id"), rows(50, id="settings"), write=1, read=10_000)
    assert figures["max_reads_per_second"] == 9000
    assert [(f["access"], f["severity"]) for f in findings] == [
        ("read", "error"),
        ("write", "warning"),
    ]


def test_settings_move_the_limit():
    items = rows(50, id=unique, status="NEW", created=timestamp)
    assert (
        checked(BY_STATUS, items, settings={"limits.scale": 0.1})[0]["max_writes_per_second"] == 100
    )


def test_an_index_key_of_several_attributes_is_judged_whole():
    request = table("id", gsi=[index("by_both", "shop status")])
    request["GlobalSecondaryIndexes"][0]["KeySchema"][1]["KeyType"] = "HASH"
    figures, _ = checked(request, rows(600, id=unique, shop=one_of(3), status="NEW"))
    assert figures["max_writes_per_second"] == 3000
    assert list(figures["limited_by"]["key"]) == ["shop", "status"]
