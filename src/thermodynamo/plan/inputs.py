"""Opens what there is to plan for, a scenario, a collected table or a recording, as a scenario."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from thermodynamo.capacity.settings import Settings, read_settings
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.forecast.workload.rates import Rate
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.items.definitions import TableDefinition
from thermodynamo.plan.options import Played, Player
from thermodynamo.plan.spikes import Spike, find_spikes
from thermodynamo.quantities.durations import MINUTE_US, date_of
from thermodynamo.quantities.numbers import counted
from thermodynamo.recording.reader import is_recording
from thermodynamo.simulate.report.destination import save

_HEAD_BYTES = 256
_REPLAYED = 0.1  # A replay that throttles less than this share of the real count has missed it.
# JSON whose first member begins with a capital, as AWS's do and a scenario's keys never do.
_AWS_JSON = re.compile(rb'\W*[{\[]\W*"\W*[A-Z]')


class Opened(NamedTuple):
    file: ScenarioFile  # That patches apply to.
    scenario: Scenario
    definitions: dict[str, TableDefinition]  # By table, with the key types that a file leaves out.
    notes: list[str]
    spikes: tuple[Spike, ...] = ()  # All the throttling that CloudWatch counted, if collected.

    def player(self, scale: float) -> Player:
        """One that also charges a configuration with the real throttling that a replay misses."""
        scenario, missed = self.scenario, [each for each in self.spikes if each.is_hidden]
        unchanged = [
            each
            for each in self.spikes
            if not each.is_hidden
            if each.supply(scenario.tables[each.table], scenario.settings) <= each.limit
        ]
        if unchanged and isinstance(today := Player(scenario, self.file, 1).play(None), Played):
            throttled = sum(each.throttled for each in unchanged)
            missed += unchanged if today.outcome["throttled"] < _REPLAYED * throttled else ()
        return Player(scenario, self.file, scale, tuple(missed))

    def beside(self, player: Player) -> "Opened":
        """With a note first, if the player charges for throttling that its replay misses."""
        if not player.spikes:
            return self
        throttled = counted(sum(each.throttled for each in player.spikes), "throttled request")
        note = (
            f"CloudWatch counted {throttled} in spikes that its minutes hide. They count as lost, "
            "retries included, unless an option lifts the limit that they met. See "
            "`thermodynamo diagnose`."
        )
        return self._replace(notes=[note, *self.notes])


def kind_of(path: Path) -> str:
    """`collected`, `recording` or `scenario`. A file that cannot be read is left to the last."""
    if path.is_dir():
        return "collected"
    try:
        if not path.is_file():  # A pipe can be read only once.
            return "scenario"
        if is_recording(path):
            return "recording"
        with path.open("rb") as file:
            return "collected" if _AWS_JSON.match(file.read(_HEAD_BYTES)) else "scenario"
    except OSError:
        return "scenario"


def rates_path(scenario_path: Path) -> Path:
    """Where a collected table's minutes are written, as they would not fit in its scenario."""
    return scenario_path.with_name(f"{scenario_path.stem}.rates.csv")


def open_input(path: Path, emitted: Path, overrides: Mapping[str, str]) -> Opened:
    """Anything but a scenario is first written as one, to `emitted`."""
    kind = kind_of(path)
    if kind == "scenario":
        file, scenario = ScenarioFile.open(path, overrides)
        return Opened(file, scenario, {n: t.definition for n, t in scenario.tables.items()}, [])
    settings = read_settings({"control.delays": "real", **overrides})  # As in `simulate`.
    write = _write_recorded if kind == "recording" else _write_collected
    return write(path, emitted, settings)


def _write_recorded(path: Path, emitted: Path, settings: Settings) -> Opened:
    from thermodynamo.profile.load import RecordedLoad
    from thermodynamo.profile.scenario import scenario_file

    load = RecordedLoad(path, settings)
    save(emitted, scenario_file(load, 1)[0].data.decode(), "scenario")
    note = (
        "The traffic is the recording's mean rate, held steady, on tables that start empty. "
        "`thermodynamo profile` shows what is assumed of its keys."
    )
    definitions = {table.name: table.definition for _, table in load.running()}
    return Opened(*ScenarioFile.open(emitted), definitions, [note])


def _write_collected(path: Path, emitted: Path, settings: Settings) -> Opened:
    from thermodynamo.diagnose.history import TableHistory
    from thermodynamo.diagnose.workload import collected_scenario
    from thermodynamo.files.collected import read_collected

    collected = read_collected([path])
    history = TableHistory(collected)
    scenario = collected_scenario(history, settings)
    document = scenario_document(scenario)
    rates = {name: each.rate for name, each in scenario.traffic.items()}
    if scenario.duration_us > MINUTE_US and rates:
        save(rates_path(emitted), _minutes_csv(scenario, rates), "rates")
        for name in rates:
            spelling = {"csv": rates_path(emitted).name, "column": name, "values": "rate"}
            document["traffic"][name]["rate"] = spelling
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
    save(emitted, text, "scenario", private=collected.has_keys)
    note = (
        "Demand is what CloudWatch shows as consumed or throttled, retries included. Its minutes "
        "hide shorter spikes, and it shows a hot key only while that throttles."
    )
    definitions = {name: each.definition for name, each in scenario.tables.items()}
    spikes = tuple(find_spikes(history, scenario.settings))
    return Opened(*ScenarioFile.open(emitted), definitions, [note], spikes)


def _minutes_csv(scenario: Scenario, rates: Mapping[str, Rate]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", *rates])
    for time_us in range(0, scenario.duration_us, MINUTE_US):
        date = date_of(scenario.start_us + time_us).isoformat()
        writer.writerow([date, *(f"{each.at(time_us)[0]:.6f}" for each in rates.values())])
    return text.getvalue()
