"""A collected table, played as a scenario, consumes what the table did."""

import pytest

from tests.diagnose.observing import observe
from tests.support import scenarios
from thermodynamo.diagnose.history import TableHistory
from thermodynamo.diagnose.workload import collected_scenario
from thermodynamo.files.collected import read_collected
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.run import forecast


def stream(operation, rate, **values):
    return {"table": "orders", "operation": operation, "rate": rate, "values": values}


def test_each_table_and_index_consumes_and_loses_what_it_did(tmp_path):
    index = {"key": ["status"], "read": 100, "write": 900}
    orders = {"key": ["id"], "read": 9000, "write": 900, "indexes": {"by_status": index}}
    traffic = {
        "plain": stream("put", "300/s", id="unique"),
        "indexed": stream("put", {"0s": "10/s", "20m": "400/s"}, id="unique", status="unique"),
        "hot": stream("get", {"30m": "4000/s"}, id="constant") | {"consistent": True},
        "list": stream("query", "50/s", status="unique") | {"index": "by_status"},
    }
    real = scenarios.read({"duration": "1h", "tables": {"orders": orders}, "traffic": traffic})
    (tmp_path / "seen.json").write_text(observe(real)[0])

    history = TableHistory(read_collected([tmp_path / "seen.json"]))
    written = scenario_document(collected_scenario(history, real.settings))

    def totals(scenario):
        resources = forecast(scenario).models["orders"].resources()
        return [n for r in resources for e in r.lanes.values() for n in (e.consumed, e.throttled)]

    assert totals(scenarios.read(written)) == pytest.approx(totals(real), rel=0.02)
