"""The files that a scenario names: real rates, and samples of items."""

import re

import pytest

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios import read_scenario
from thermodynamo.forecast.workload.scenario import Weights
from thermodynamo.quantities.durations import SECOND_US as S

HEADER = "Id,m1\nStatusCode,Complete\nMessages,\nFull label,orders Writes\nLabel,Writes\n"
EXPORT = HEADER + "2024/03/01 10:03:00,30\n2024/03/01 10:01:00,120\n2024/03/01 10:00:00,60000\n"
WIDE = "Id,m1,e1\nStatusCode,Complete,Complete\nMessages,,\nFull label,a Writes,Usage\nLabel,Writes,Usage\n2024/03/01 10:00:00,60000,1000\n2024/03/01 10:01:00,120,2\n2024/03/01 10:02:00,,\n2024/03/01 10:03:00,30,0.5\n"


def plain(times, heading="time,rate"):
    return "{}\n{},1000\n{},2\n{},0.5\n".format(heading, *times.split("|"))


@pytest.fixture
def read(tmp_path):
    def read(data, rate="1/s", value="unique"):
        (tmp_path / "data").write_bytes(data if isinstance(data, bytes) else data.encode())
        path = tmp_path / "launch.yaml"
        path.write_text(
            f"duration: 1h\ntables: {{orders: {{key: [id]}}}}\ntraffic:\n  puts: {{table: orders, operation: put, from: 1m, rate: {rate}, values: {{id: {value}}}}}"
        )
        return read_scenario(path).traffic["puts"]

    return read


def short(value):
    return repr(value)[-40:]


@pytest.mark.parametrize(("data", "options"), [
    (EXPORT, ""),
    ("\ufeff" + EXPORT.replace("\n", "\r\n"), ""),
    ("Orders, March 2024\n\n" + EXPORT.upper().replace(",", "\t") + "\t\n", ""),
    (WIDE, "column: M1"),
    (WIDE, "column: a Writes"),
    (WIDE, "column: Usage, values: rate"),
    (plain("0s|1m|3m"), ""),
    (plain("0|60|180", "seconds,items/s"), ""),
    (plain("0|60|180", ""), "values: rate"),
    (plain("10:00|10:01|10:03"), ""),
    (plain("1709287200000|1709287260000|1709287380000"), ""),
    (plain("2024-03-01T10:00:00Z|2024-03-01T11:01:00+01:00|2024-03-01T10:03:00Z"), ""),
    (plain("1 Mar 2024 12:59 PM|1 Mar 2024 1:00 PM|1 Mar 2024 1:02 PM"), ""),
    (plain("12.03.2024 23:59|13.03.2024 00:00|13.03.2024 00:02"), ""),
    (plain("3/12/24 23:59|3/13/24 0:00|3/13/24 0:02"), ""),
    (plain("01/02/2024 10:00|01/02/2024 10:01|01/02/2024 10:03"), ""),
    ("Time;Rate\n0s;1.000\n1m;2\n3m;0,5\n", ""),
    ('time,sum\n0s,"60,000.0"\n1m,120\n3m,30\n', ""),
    (",time,rate\n0,0,1000\n1,60,2\n2,180,0.5\n", ""),
    ('"","at","rate"\n"1",10:00,1000\n"2",10:01,2\n"7",10:03,0.5\n', ""),
    (plain("0|60|180", ",rate"), ""),
    ("rate,time\n1000,0\n2,60\n0.5,180\n", ""),
], ids=short)  # fmt: skip
def test_one_rate_however_it_is_saved(read, data, options):
    rate = read(data, rate=f"{{csv: data, {options}}}").rate
    totals = [rate.total(minute * 60 * S) for minute in (1, 2, 3, 4, 5, 60)]
    assert totals == [0, 60000, 60120, 60120, 60150, 60150]


@pytest.mark.parametrize(("data", "options", "place", "message"), [
    (WIDE, "", "launch.yaml:4", "Choose one with `column:`"),
    (",t,rate\n0,0,5\n1,60,5\n", "column: rate", "data:2", "row numbers or seconds"),
    ("time,n,\n0,1,2\n60,1,2\n", "", "launch.yaml:4", "column 2 ('n'), column 3 (no heading)"),
    (WIDE, "column: Write", "launch.yaml:4", "Did you mean Writes?"),
    (WIDE, "column: e1", "launch.yaml:4", "`values: rate`"),
    (EXPORT.replace("Writes", "Writes Average"), "", "launch.yaml:4", "`values: sum`"),
    (plain("0s|1m|3m", "time,value"), "", "launch.yaml:4", "`values: sum`"),
    (plain("01/02/2024|02/02/2024|03/02/2024"), "", "data:3", "day or the month first"),
    (plain("23:58|23:59|00:00"), "", "data:4", "another day"),
    (plain("0|1|3", "minute,rate"), "", "data:2", "no unit"),
    (plain("2024-13-45 10:00|1m|2m"), "", "data:2", "not a time"),
    (plain("0s|1m|60s"), "", "data:4", "Line 3 has this time too"),
    (plain("0s|1m|150s"), "", "data:4", "evenly"),
    ("time;rate\n0s;5\n1m;1.234\n", "", "data:3", "thousands mark"),
    ("time,rate\n0s,5\n1m,1,234\n", "", "data:3", "longer than"),
    ("time,rate\n0s,5\n1m,-1\n", "", "data:3", "not a number"),
    ("time,rate\n0s,5\n1m,NaN\n", "", "data:3", "not a number"),
    ("time,rate\n0s,5\n1m,1e999\n", "", "data:3", "at most 1,000,000,000/s"),
    ("time,rate\n0s,\n1m,\n", "", "data:2", "empty in every row"),
    ("time,rate\n0s,5\n", "", "data:2", "at least two"),
    (HEADER, "", "data:1", "No row"),
    (EXPORT.encode("utf-16"), "", "data:1", "UTF-8"),
    ("".join(f"{n},1\n" for n in range(50_001)), "", "data:50001", "50,000 rows"),
], ids=short)  # fmt: skip
def test_a_mistake_in_rates(read, data, options, place, message):
    with pytest.raises(ThermodynamoError, match=f"{place}: .*{re.escape(message)}"):
        read(data, rate=f"{{csv: data, {options}}}")


@pytest.mark.parametrize("data", [
    "id\n7\na;b\na;b\na;b\n",
    "n,id\n1,7\n2,a;b\n3,\n4,a;b\n5,a;b",
    '\ufeffOrders\r\n\r\nN;ID\r\n1,5;7\r\n;\r\n2;"a;b"\r\n3;"a;b"\r\n4;"a;b"\r\n',
    '{"id": 7}\n\n{"n": 1}\n' + '{"id": "a;b"}\n' * 3,
    '{"id": {"N": "7"}}\n' + '{"Item": {"id": {"S": "a;b"}}}\n' * 3,
    '{"Items": [{"id": {"N": "7"}}' + ',\n{"id": {"S": "a;b"}}' * 3 + '], "Count": 4}',
], ids=short)  # fmt: skip
def test_one_sample_however_it_is_saved(read, data):
    assert read(data, value="{sample: data}").values == {
        "id": Weights((("a;b", 0.75), ("7", 0.25)))
    }


@pytest.mark.parametrize(("data", "line", "message"), [
    ("", 1, "No item"),
    ("id\n", 1, "No item"),
    ("Orders\nn;ids\n1;2\n", 2, "Did you mean ids?"),
    ("id,id\n1,2\n", 1, "Two columns"),
    ("id,n\na,b,1\n", 2, "longer than the header"),
    ('id\na\n"b\nc\n', 3, "Check its quotes"),
    (b"id\nZo\xeb\n", 2, "UTF-8"),
    ('{"Id": 1}', 1, "Did you mean Id?"),
    ('{"id": 1}\n{"id": [1]}', 2, "a string, a number or binary"),
    ('{"id": 1}\n{"id": "\\ud800"}', 2, "half of a character"),
    ('{"id": 1}\n' + "[" * 100_000, 2, "nested too deeply"),
    ("id\n" + "".join(f"{n}\n" for n in range(100_001)), 100_002, "100,000 distinct"),
], ids=short)  # fmt: skip
def test_a_mistake_in_a_sample(read, data, line, message):
    with pytest.raises(ThermodynamoError, match=f"data:{line}: .*{re.escape(message)}"):
        read(data, value="{sample: data}")


def test_a_sample_that_is_too_large_is_not_read(read, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(100 * 1024**2 + 1)
    with pytest.raises(ThermodynamoError, match=r"launch\.yaml:4: .*limit of 100MB"):
        read("", value="{sample: large}")


def test_a_value_that_holds_its_column_s_name_is_not_the_header(read):
    assert read("id\nID|1\n", value="{sample: data}").values == {"id": Weights((("ID|1", 1),))}


def test_a_missing_file_is_said_to_be_sought_beside_the_scenario(read):
    with pytest.raises(ThermodynamoError, match=r"no file 'nope\.csv' in the scenario's folder\.$"):
        read("", rate="{csv: nope.csv}")
