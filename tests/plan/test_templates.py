"""The printed templates, read back, give the tables that were planned."""

import pytest
from msgspec.structs import replace

from tests.support import scenarios
from thermodynamo.files.templates import read_templates
from thermodynamo.plan.templates import cloudformation, terraform

SCHEDULED = {
    "before-1": {"schedule": "cron(50 1 ? * MON,TUE *)", "min": 700},
    "after-1": {"schedule": "cron(20 2 * * ? *)", "timezone": "Europe/Oslo", "min": 5, "max": 800},
}
TABLES = {
    "9-orders.eu": {
        "key": ['${id} "x"', "at"],
        "class": "infrequent-access",
        "read": 7,
        "write": {"min": 5, "max": 900, "target": "85%", "start": 40, "scheduled": SCHEDULED},
        "prewarm": {"write": 8000},
        "indexes": {
            "by-day": {
                "key": [["day", "shop"], "at"],
                "projection": ["total"],
                "read": {"min": 2, "max": 30, "scale_in": False, "scale_out_cooldown": "1m"},
                "write": 11,
            },
            "by_total": {"key": ['${id} "x"', "total"], "local": True, "projection": "keys"},
        },
    },
    "9_orders_eu": {
        "key": ["id"],
        "write": {"max_on_demand": 500},
        "indexes": {"by_day": {"key": ["day"], "prewarm": {"read": 30000}}},
    },
}


@pytest.mark.parametrize(("write", "name"), [(cloudformation, "a.yaml"), (terraform, "a.tf")])
def test_a_template_reads_back_as_its_tables(tmp_path, write, name):
    tables = scenarios.read({"duration": "1m", "tables": TABLES}).tables
    (tmp_path / name).write_text(write(tables.values()))
    declared = read_templates([tmp_path / name])
    assert [each.notes for each in declared] == [[], []]
    for read in (each.description for each in declared):
        table = tables[read.name]
        assert (read.key(), read.indexes) == (table.key(), table.indexes)
        assert read.table_class == table.table_class
        for index, resource in table.resources.items():
            scaling = read.resources[index].scaling
            assert {a: replace(e, policy_name=None) for a, e in scaling.items()} == resource.scaling
            assert read.resources[index].throughput == resource.throughput
