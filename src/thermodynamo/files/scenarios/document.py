"""The top level of a scenario file."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import structs

from thermodynamo.capacity.prices import PRICE_NAMES, Prices
from thermodynamo.capacity.settings import Settings, describe_settings, read_settings
from thermodynamo.files.rates.placing import start_date_us
from thermodynamo.files.scenarios.actions import read_actions, read_expectations
from thermodynamo.files.scenarios.consumers import read_consumers
from thermodynamo.files.scenarios.sources import read_function, read_traffic
from thermodynamo.files.scenarios.tables import read_tables
from thermodynamo.files.yaml_fields import Fields, YamlNode, load
from thermodynamo.forecast.workload import limits
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import SECOND_US


def read_scenario(
    path: Path,
    overrides: Mapping[str, str] = {},
    on_input: Callable[[Path], None] = lambda path: None,
) -> Scenario:
    """`overrides` are settings, which win over `model`. `on_input` gets each file that is read."""
    return read_document(load(path, on_input), overrides)


def read_document(root: YamlNode, overrides: Mapping[str, str]) -> Scenario:
    fields = root.fields(
        "start",
        "duration",
        "model",
        "prices",
        "tables",
        "traffic",
        "functions",
        "consumers",
        "actions",
        "expect",
    )
    settings = _settings(fields, overrides)
    scenario = Scenario(
        name=root.path.stem,
        duration_us=fields["duration"].duration_us(SECOND_US),
        settings=settings,
        tables=read_tables(fields["tables"], settings),
        prices=_prices(fields.optional("prices")),
    )
    scenario = _with_sources(scenario, fields)
    consumers = read_consumers(fields.optional("consumers"), scenario)
    scenario = structs.replace(scenario, consumers=consumers)
    return structs.replace(
        scenario,
        actions=read_actions(fields.optional("actions"), scenario),
        expectations=read_expectations(fields.optional("expect"), scenario),
    )


def _settings(fields: Fields, overrides: Mapping[str, str]) -> Settings:
    names = [str(each["name"]) for each in describe_settings(Settings())]
    given = {"control.delays": "real"}
    for node in fields.optional("model").entries().values():
        name = node.key.choice("setting", names)
        given[name] = node.text()
        with node.blamed():
            read_settings({name: given[name]})
    return read_settings({**given, **overrides})


def _prices(node: YamlNode) -> Prices:
    fields = node.fields(*PRICE_NAMES)
    usd = {name: each.number(0, 10**9) for name, each in fields.items()}
    return Prices(**usd, given=frozenset(usd))


def _with_sources(scenario: Scenario, fields: Fields) -> Scenario:
    traffic = fields.optional("traffic").entries()
    functions = fields.optional("functions").entries()
    nodes = [*traffic.values(), *functions.values()]
    if len(nodes) > limits.SOURCES:
        raise nodes[limits.SOURCES].mistake(
            f"A scenario may have at most {limits.SOURCES:,} entries under traffic and functions."
        )
    for name, node in functions.items():
        if name in traffic:
            raise node.mistake(f"{name} already names the traffic on line {traffic[name].line}.")
    if (start_us := start_date_us(fields.get("start"), traffic.values())) is not None:
        scenario = structs.replace(scenario, start_us=start_us, dated=True)
    scenario = structs.replace(
        scenario,
        traffic={name: read_traffic(node, scenario) for name, node in traffic.items()},
        functions={name: read_function(node, scenario) for name, node in functions.items()},
    )
    counts: Counter[str] = Counter()
    for node, source in zip(nodes, scenario.sources.values(), strict=True):
        counts[source.table] += 1
        if counts[source.table] > limits.SOURCES_OF_A_TABLE:
            raise node.mistake(
                f"A table may have at most {limits.SOURCES_OF_A_TABLE} entries under traffic and "
                f"functions, and {source.table} has more."
            )
    return scenario
