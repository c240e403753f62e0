"""The model's small parts, each by itself."""

import random
from collections import Counter

import pytest

from thermodynamo.capacity.bucket import NANO, Bucket, first_empty
from thermodynamo.capacity.partitions.heat import TRACKED_KEYS, DemandMeter, HotKeys
from thermodynamo.capacity.reasons import Cause
from thermodynamo.capacity.settings import Settings, describe_settings, read_settings
from thermodynamo.errors import ThermodynamoError
from thermodynamo.quantities.durations import SECOND_US, format_duration, parse_duration_us


@pytest.mark.parametrize("seed", range(5))
def test_a_bucket_never_gives_more_than_it_earned_and_one_overdraft(seed):
    draw = random.Random(seed)
    bucket, now_us, spent = Bucket(Cause.PROVISIONED, 5, 10 * SECOND_US), 0, 0
    for _ in range(5000):
        now_us += draw.randrange(100_000)
        admitted = first_empty((bucket,), now_us) is None
        assert admitted == (bucket.balance(now_us) > 0) == (now_us >= bucket.ready_us())
        if admitted:
            units = draw.choice([1, 1, 1, 40])
            bucket.spend(units * NANO, now_us)
            spent += units
        assert spent <= 50 + 5 * now_us / SECOND_US + 40
    assert spent >= 5 * now_us / SECOND_US


def test_hot_keys_are_found_among_many_in_bounded_memory():
    draw, hot, true = random.Random(1), HotKeys(), Counter()
    for _ in range(50_000):
        key = draw.choices([b"first", b"second", draw.randbytes(8)], [20, 5, 75])[0]
        hot.add(key, 1, 0)
        true[key] += 1
    found = hot.top(10**6, 0)
    assert len(found) <= TRACKED_KEYS
    assert [key for key, _, _ in found[:2]] == [b"first", b"second"]
    assert all(0 <= true[key] / 50_000 - share < 0.01 for key, _, share in found)


def test_a_key_that_was_hot_gives_way_and_is_then_forgotten():
    hot = HotKeys()
    hot.add(b"old", 1000, 0)
    hot.add(b"new", 100, 600 * SECOND_US)
    assert hot.top(1, 600 * SECOND_US)[0][0] == b"new"
    assert hot.top(1, 3600 * SECOND_US) == []


def test_a_meter_gives_the_recent_average_and_peak():
    meter = DemandMeter()
    for second in range(100, 120):
        meter.add(900 if second == 100 else 50, second * SECOND_US)
    assert (meter.average(120 * SECOND_US), meter.peak(120 * SECOND_US)) == (50, 900)
    assert (meter.average(170 * SECOND_US), meter.peak(170 * SECOND_US)) == (0, 50)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10M", 600), ("1.5h", 5400), ("3d", 259200), ("1h 30m", 5400), ("0.25", 0.25), ("5ms", 0.005)],
)  # fmt: skip
def test_durations(text, seconds):
    assert parse_duration_us(text) == seconds * SECOND_US
    assert seconds <= parse_duration_us(format_duration(seconds)) / SECOND_US < seconds + 1


@pytest.mark.parametrize("text", ["", "-5s", "5w", "m", "1h30", "1e9", "ten", "1,5h"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ThermodynamoError, match="is not a duration"):
        parse_duration_us(text)


def test_settings_are_read_from_text_or_python_values():
    given = {"limits.scale": "0.01", "burst.seconds": "1m", "adaptive.enabled": False}
    assert read_settings(given | {"index.buffer_units": "Unlimited"}) == Settings(
        limits_scale=0.01, burst_us=60 * SECOND_US, adaptive_enabled=False, index_buffer_units=None
    )
    shown = {each["name"]: each["value"] for each in describe_settings(Settings())}
    assert read_settings(shown) == Settings()


@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf", "", "fast"])
def test_a_bad_value_is_refused_with_what_is_expected(value):
    with pytest.raises(ThermodynamoError, match=r"limits\.scale must be a number from 0\.001"):
        read_settings({"limits.scale": value})
