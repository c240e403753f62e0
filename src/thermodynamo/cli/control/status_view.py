"""Draws a server's state for `status`: the verdict first, then the figures behind it.

Everything is a `Text`, never a string that rich would read as markup, and colour only repeats
what the words and the bars' lengths say.
"""

from collections.abc import Iterator
from math import ceil

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from thermodynamo.cli.terminal.text import printable
from thermodynamo.findings.wording import key_value
from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import format_duration
from thermodynamo.quantities.numbers import counted, figure
from thermodynamo.quantities.sizes import rough_size

_ACCESSES = ("write", "read")
_BAR_CELLS = 12
_MOST_PARTITIONS = 16  # Past this, each gets one cell of a strip, and only the hottest a row.
_HOTTEST_PARTITIONS = 8
_STRIP_CELLS = "·▁▂▃▄▅▆▇█"
_MOST_KEYS = 3
_MOST_NAMES = 8
_MOST_JOBS = 10
_MOST_EVENTS = 6
_LEAST_KEY_SHARE = 0.05
_KEY_CHARACTERS = 44


def render_status(endpoint: str, server: Json) -> RenderableType:
    modes = f"clock {server['clock']}, capacity {server['capacity']}"
    parts: list[RenderableType] = [Text(f"{endpoint}  {server['now']}  {modes}", "dim")]
    conditions = server.get("conditions", {})
    count = sum(map(len, conditions.values()))
    if count > len(server["tables"]):
        parts += Text(), _summary(count, conditions)
    elif not server["tables"]:
        parts.append(Text("\nNo tables yet. Point an AWS SDK at this endpoint and create one."))
    if server["jobs"]:
        parts += Text(), _jobs(server["jobs"])
    # Trouble first, as a screen may not hold them all.
    for table in sorted(server["tables"].values(), key=_is_well):
        parts += Text(), _heading("", table, _table_verdict(table)), _indented(_figures(table), 2)
        for index in table["indexes"].values():
            heading = _heading("index ", index, _index_verdict(index))
            parts += Text(), _indented(heading, 2), _indented(_figures(index), 4)
        for name, local in table["local_indexes"].items():
            line = Text.assemble("local index ", (name, "bold"), f"  {_contents(local)}")
            parts += Text(), _indented(line, 2)
        if kinesis := table["kinesis"]:
            parts += Text(), _indented(_kinesis(kinesis), 2)
        if table["replication"]:
            parts += Text(), _indented(_replicas(table["replication"]), 2)
        if table["events"]:
            parts += Text(), _indented(_events(table["events"]), 2)
    return Group(*parts)


def _kinesis(state: Json) -> Text:
    name = printable(state["stream_arn"].rpartition("/")[2])
    line = Text.assemble("Kinesis ", (name, "bold"), f"  {state['status']}")
    if records := state["backlog_records"]:
        lag = format_duration(state["lag_seconds"])
        line.append(f"  BEHIND by {counted(records, 'record')} and {lag}", "bold yellow")
    if too_large := state["too_large"]:
        line.append(f"  {counted(too_large, 'record')} over 1 MB not sent", "red")
    return line.append(f"\n{printable(state['error'])}", "red") if state["error"] else line


def _summary(count: int, conditions: dict[str, list[str]]) -> RenderableType:
    grid = _grid()
    for condition, names in conditions.items():
        more = f" and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else ""
        style = "green" if condition == "ok" else "bold yellow"
        grid.add_row(
            Text(f"{len(names):,} {condition}", style), Text(", ".join(names[:_MOST_NAMES]) + more)
        )
    heading = Text.assemble(
        (f"{count:,} tables", "bold"), ("  `status TABLE` shows one in full", "dim")
    )
    return Group(heading, _indented(grid, 2))


def _jobs(jobs: list[Json]) -> Table:
    grid = _grid()
    for position, job in enumerate(jobs[:_MOST_JOBS]):
        done, total = job["done"], job["total"]
        progress = (
            f"{min(done / total, 0.99):.0%}, {done:,} of {total:,}" if total else f"{done:,} so far"
        )
        name = f"{job['kind']} of {job['table']}" if job["table"] else job["kind"]
        grid.add_row(
            Text("" if position else "jobs"), Text.assemble((name, "bold"), f"  {progress}")
        )
    if jobs[_MOST_JOBS:]:
        grid.add_row(Text(), Text(f"and {len(jobs) - _MOST_JOBS:,} more"))
    return grid


def _is_well(table: Json) -> bool:
    behind = any(index["backlog"]["entries"] for index in table["indexes"].values())
    replicas = table["replication"]["replicas"].values() if table["replication"] else ()
    behind = behind or any(e["backlog"]["entries"] or e["backlog"]["paused"] for e in replicas)
    return not (behind or _table_verdict(table).plain)


def _indented(part: RenderableType, columns: int) -> Padding:
    return Padding(part, (0, 0, 0, columns), expand=False)


def _contents(state: Json) -> str:
    return f"{counted(state['items'], 'item')}, {rough_size(state['bytes'])}"


def _heading(kind: str, state: Json, verdict: Text) -> Text:
    mode = "provisioned" if state["billing_mode"] == "PROVISIONED" else "on demand"
    details = (f"  {mode}, {_contents(state)}  ", "dim")
    return Text.assemble(kind, (state["name"], "bold"), details, verdict)


def _table_verdict(table: Json) -> Text:
    full = [
        name
        for name, index in table["indexes"].items()
        if index["backlog"]["pushing_back"] and index["write"]["throttling"]
    ]
    if full:
        return Text(f"WRITES BLOCKED by {', '.join(full)}", "bold red")
    return _throttling(table, *table["indexes"].values())


def _throttling(*states: Json) -> Text:
    lately = [f"{a}s" for a in _ACCESSES if any(state[a]["throttling"] for state in states)]
    return Text(f"THROTTLING {' and '.join(lately)}" if lately else "", "bold red")


def _index_verdict(index: Json) -> Text:
    backlog, backfill = index["backlog"], index["backfill"]
    if backlog["paused"]:
        return Text("PAUSED", "bold red" if backlog["pushing_back"] else "bold yellow")
    if backlog["pushing_back"]:
        return Text("LAG TOO LONG" if backlog["too_old"] else "BUFFER FULL", "bold red")
    if index["read"]["throttling"]:
        return _throttling(index)
    if backfill:
        left = format_duration(backfill["eta_seconds"])
        return Text(f"BACKFILLING {backfill['progress']:.0%}, about {left} left", "bold yellow")
    return Text("BEHIND", "bold yellow") if backlog["entries"] else Text("up to date", "green")


def _grid() -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _figures(state: Json) -> Table:
    grid = _grid()
    rows = (*_backlog_rows(state.get("backlog")), *_capacity_rows(state), *_heat_rows(state))
    for label, content in (*rows, *_key_rows(state["hot_keys"])):
        grid.add_row(Text(label), Text(content) if isinstance(content, str) else content)
    return grid


def _replicas(replication: Json) -> Table:
    grid = _grid()
    for region, replica in replication["replicas"].items():
        backlog, lost = replica["backlog"], replica["overwritten"]
        verdict = (
            Text("BEHIND", "bold yellow") if backlog["entries"] else Text("up to date", "green")
        )
        if backlog["paused"]:
            verdict = Text(f"CUT OFF, {counted(replica['unsent'], 'write')} to send", "bold yellow")
        elif replica["status"] != "ACTIVE":
            verdict = Text(replica["status"], "bold")
        grid.add_row(Text("replica"), Text.assemble((region, "bold"), "  ", verdict))
        for label, content in _backlog_rows(backlog):
            grid.add_row(Text(label), Text(content) if isinstance(content, str) else content)
        if lost:
            grid.add_row(Text("lost"), Text(f"{counted(lost, 'write')}, to other regions'", "red"))
    if witness := replication["witness"]:
        grid.add_row(Text("witness"), Text(witness))
    return grid


def _events(events: list[Json]) -> Table:
    grid = _grid()
    for event in events[-_MOST_EVENTS:]:
        where = f" of {event['index']}" if event["index"] else ""
        key = f" Busiest key: {_key(event['key'])}" if event["key"] else ""
        what = Text.assemble((f"{event['kind']}{where}: ", "bold"), event["cause"], key)
        grid.add_row(Text(event["time"][5:-1].replace("T", " ")), what)
    return grid


_Rows = Iterator[tuple[str, str | Text]]


def _backlog_rows(backlog: Json | None) -> _Rows:
    if not backlog or not backlog["entries"]:
        return
    entries = counted(backlog["entries"], "entry", "entries")
    lag = format_duration(backlog["lag_seconds"])
    yield "backlog", f"{entries} ({counted(backlog['units'], 'unit')}), lag {lag}"
    if backlog["paused"]:
        yield "drain", "none until it is resumed or drained"
        return
    rate = f"{figure(backlog['drain_per_second'])} entries/s"
    units = f"{figure(backlog['drain_units_per_second'])} units/s"
    eta = (f"catches up in {format_duration(backlog['eta_seconds'])}", "bold")
    yield "drain", Text.assemble(f"{rate} ({units}), ", eta)


def _capacity_rows(state: Json) -> _Rows:
    for access in _ACCESSES:
        lane = state[access]
        line = f"demand {figure(lane['demand'])}/s, capacity {figure(lane['capacity'])}/s"
        if state["billing_mode"] == "PROVISIONED" or lane["maximum"]:
            line += f", burst {figure(lane['burst'])}"
        yield f"{access}s", f"{line}, used {figure(lane['consumed'])}"
        if (scaling := lane["auto_scaling"]) and scaling["target"]:
            span = f"{scaling['min']:,} to {scaling['max']:,}"
            yield "", f"auto scaling from {span}, aiming at {scaling['target']:.0%}"
    for position, (reason, count) in enumerate(state["throttles"].items()):
        yield "" if position else "throttled", Text(f"{count:,} {reason}", "red")


def _heat(partition: Json, access: str) -> float:
    """Demand in the busiest second of the last minute, as a share of the partition's cap."""
    return float(partition[access]["peak"] / partition[access]["capacity"])


def _hottest(partition: Json) -> float:
    return max(_heat(partition, access) for access in _ACCESSES)


def _colour(heat: float) -> str:
    return "red" if heat >= 1 else "yellow" if heat >= 0.7 else "green"


def _heat_rows(state: Json) -> _Rows:
    partitions = state["partitions"]
    if len(partitions) > _MOST_PARTITIONS:
        strip = Text()
        for heat in map(_hottest, partitions):
            strip.append(_STRIP_CELLS[ceil(min(heat, 1) * (len(_STRIP_CELLS) - 1))], _colour(heat))
        yield f"all {len(partitions):,}", strip
        partitions = sorted(filter(_hottest, partitions), key=_hottest, reverse=True)[
            :_HOTTEST_PARTITIONS
        ]
    for partition in partitions:
        line = Text()
        for access in _ACCESSES:
            heat = _heat(partition, access)
            filled = ceil(min(round(heat, 2), 1) * _BAR_CELLS)
            line.append(f"{access} ").append("█" * filled, _colour(heat))
            line.append("░" * (_BAR_CELLS - filled), "dim").append(f" {heat:4.0%}  ")
        yield partition["id"], line.append(counted(partition["items"], "item"), "dim")
        split = partition["split"]
        if split and split["status"] == "splitting":
            yield "", Text(f"splits in {format_duration(split['eta_seconds'])}", "yellow")
        elif split and split["why"]:
            yield "", Text(f"no split can help: {split['why']}", "red")


def _key_rows(hot_keys: list[Json]) -> _Rows:
    shown = [each for each in hot_keys if each["share"] >= _LEAST_KEY_SHARE][:_MOST_KEYS]
    for position, hot in enumerate(shown):
        line = f"{_key(hot['key'])}  {hot['share']:.0%} of {hot['access']}s, on {hot['partition']}"
        yield "" if position else "hot keys", line


def _key(key: Json) -> str:
    text = ", ".join(f"{name}={key_value(value)}" for name, value in key.items())
    return printable(text[:_KEY_CHARACTERS]) + "…" * (len(text) > _KEY_CHARACTERS)
