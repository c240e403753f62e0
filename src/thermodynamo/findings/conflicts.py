"""The finding on simulated writes that fail because a transaction holds their item."""

from collections.abc import Iterator

from thermodynamo.capacity.access import WRITE
from thermodynamo.findings.finding import Finding
from thermodynamo.forecast.outcome.outcome import Outcome
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.quantities.numbers import counted, figure


def conflict_findings(outcome: Outcome) -> Iterator[Finding]:
    """One finding for each table that had transaction conflicts."""
    scenario = outcome.scenario
    hold_ms = figure(1000 * scenario.settings.transaction_hold_us / SECOND_US)
    for table in scenario.tables:
        sources = [each for each in scenario.sources.values() if each.table == table]
        if count := sum(round(outcome.tallies[each.name].conflicts) for each in sources):
            holders = " and ".join(each.name for each in sources if each.holds_items)
            message = (
                f"{counted(count, 'write')} to {table} failed with a transaction conflict. Each "
                f"transaction of {holders} holds its items for {hold_ms}ms, and any other write to "
                "one of them then fails. SDKs do not retry those, and more capacity does not help. "
                "Spread the writes over more items, put fewer items in a transaction, or retry "
                "conflicts in your own code."
            )
            yield Finding(
                code="transaction-conflicts",
                severity="error",
                table=table,
                access=WRITE,
                message=message,
                fixes=[],
            )
