"""check prices a table as DescribeTable has it: by its region, class, replicas and size."""

import json

import pytest

from tests.support.requests import table
from thermodynamo.cli.main import main


@pytest.fixture
def checked(tmp_path, capsys):
    def checked(**members):
        path = tmp_path / "describe.json"
        path.write_text(json.dumps({"Table": table() | members}))
        main(["check", str(path), "--writes", "1000/s", "--json"])
        (figures,) = json.loads(capsys.readouterr().out)["tables"].values()
        return figures

    return checked


@pytest.mark.parametrize(
    ("members", "usd"),
    [
        ({"Replicas": [{"RegionName": "eu-west-1"}]}, 3285),
        ({"TableClass": "STANDARD_INFREQUENT_ACCESS"}, 2049.84),
        ({"TableArn": "arn:aws:dynamodb:eu-central-1:123456789012:table/things"}, 2003.85),
    ],
)
def test_the_cost_follows_the_replicas_the_class_and_the_region(checked, members, usd):
    assert checked(**members)["monthly_cost_usd"]["on_demand"] == usd


def test_a_large_table_has_its_partitions_and_its_storage(checked):
    figures = checked(ItemCount=2 * 10**9, TableSizeBytes=2 * 1024**4)
    assert (figures["seconds_to_split"]["write"], figures["monthly_storage_usd"]) == (0, 552.32)


def test_a_table_too_large_to_forecast_is_still_checked(checked):
    figures = checked(ItemCount=10**12, TableSizeBytes=500 * 1024**4)
    assert figures["max_writes_per_second"] == 40_000
    assert figures["seconds_to_split"]["write"] is None
