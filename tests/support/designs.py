"""Checks designs that are given as CreateTable requests, on items that are made up from a seed."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from uuid import UUID

from msgspec import json
from msgspec.structs import replace

from tests.support.requests import item
from thermodynamo.api.dynamodb.tables.create_table import CreateTable, read_table
from thermodynamo.api.shapes import decode
from thermodynamo.capacity.settings import read_settings
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.forecasts import Forecasts
from thermodynamo.check.report import report
from thermodynamo.check.sampling.sample import Sample
from thermodynamo.files.declared import DeclaredTable

START = datetime(2026, 3, 1, tzinfo=UTC)
TODAY = START + timedelta(days=365)  # When designs are checked.
FORECASTS = Forecasts()  # Shared, so that a question which many tests ask is forecast once.


def unique(n, random):
    return str(UUID(int=random.getrandbits(128), version=4))


def timestamp(n, random):
    return f"{START + timedelta(seconds=7 * n, milliseconds=random.randrange(999)):%FT%T.%f}Z"


def day(n, random):
    return f"{START + timedelta(days=random.randrange(300)):%F}"


def one_of(count):
    return lambda n, random: f"key-{random.randrange(count)}"


def skewed(share):
    return lambda n, random: "whale" if random.random() < share else unique(n, random)


def padding(*sizes):
    return lambda n, random: "x" * random.choice(sizes)


def rows(count=1500, seed=0, **attributes):
    """An attribute is a value, or a function of the item's number and a Random. None leaves it out."""
    random = Random(seed)
    for n in range(count):
        made = {k: each(n, random) if callable(each) else each for k, each in attributes.items()}
        yield {name: value for name, value in made.items() if value is not None}


def declared_table(request, scaling=None, ttl_attribute=None, **members):
    """As a template would declare it. `scaling` is by index and access."""
    no_quota = replace(read_settings({}), quota_table_units=10**12)
    described = read_table(decode(CreateTable, json.encode(request)), no_quota)
    for (index, access), each in (scaling or {}).items():
        described = described.with_scaling(index, access, each)
    table = DeclaredTable(
        description=described, request=request, path=Path("table.json"), **members
    )
    table.describe_as(ttl_attribute=ttl_attribute)
    return table


def scaling_of(declared):
    resources = declared.description.resources.items()
    return {(i, access): each for i, r in resources for access, each in r.scaling.items()}


def assessed(request, items=None, *, settings=None, declared=None, index_reads=(), **rates):
    table = declared_table(request, **(declared or {}))
    model = read_settings({"control.delays": "real", **(settings or {})})
    sample = Sample(table, model, TODAY.timestamp())
    if items is not None:
        sample.read(Path("items.jsonl"), enumerate((item(**each) for each in items), 1))
    return Assessment(sample, rates, FORECASTS, dict(index_reads))


def checked(*arguments, fixes=False, **options):
    """The table's figures, and the findings."""
    result = report([assessed(*arguments, **options)], fixes=fixes)
    return result["tables"]["orders"], result["findings"]


def verdicts(findings):
    """Notes aside."""
    return [(each["code"], each["severity"]) for each in findings if each["severity"] != "note"]
