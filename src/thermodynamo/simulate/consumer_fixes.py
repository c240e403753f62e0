"""The fixes for a stream's consumer that falls behind, each played on the patched file."""

from collections.abc import Iterator

from thermodynamo.findings.consumers import ConsumerLag
from thermodynamo.findings.finding import Fix, fix
from thermodynamo.fixes.change import Changes
from thermodynamo.fixes.consumer_changes import ConfigureConsumer, consumer_cures
from thermodynamo.fixes.search import wording
from thermodynamo.fixes.search.repairs import HEADROOM
from thermodynamo.fixes.search.replay import only_table, replay
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.simulate.tried import Trier


def consumer_fixes(lag: ConsumerLag, trier: Trier, cost_usd: float) -> Iterator[Fix]:
    """The fixes for a stream's consumer that falls behind, each played.

    `cost_usd` is what the scenario costs as it is.
    """
    name = lag.consumer.name
    for action, change in _cures(trier.scenario, name, trier.seed):
        patch, scenario = trier.patched((change,))
        played = replay(scenario, trier.seed, exact=trier.exact)
        seen, totals = played.outcome.readers[name].numbers(), played.totals()
        age_s, extra_usd = seen["peak_iterator_age_seconds"], totals["cost_usd"] - cost_usd
        said = (
            f"{name} falls at most {rough_duration(max(1, age_s))} behind, "
            f"instead of {rough_duration(lag.peak_age_s)}"
        )
        yield fix(
            action,
            wording.priced(said, extra_usd),
            **change.members(),
            changes=[wording.instruction(change, scenario)],
            patch=patch,
            outcome=totals,
            extra_cost_usd=round(extra_usd, 6),
            peak_iterator_age_seconds=age_s,
            lost=seen["lost"],
        )


def keeping_records(trier: Trier, made: Changes) -> Changes:
    """A cure for each consumer that would lose records once other changes are made."""
    if not trier.scenario.consumers:
        return ()
    scenario = trier.patched(made)[1] if made else trier.scenario
    readers = replay(scenario, trier.seed).outcome.readers
    losing = (name for name, each in readers.items() if each.first_loss_s() is not None)
    firsts = (next(_cures(scenario, name, trier.seed), None) for name in losing)
    return tuple(first[1] for first in firsts if first)


def _cures(scenario: Scenario, name: str, seed: int) -> Iterator[tuple[str, ConfigureConsumer]]:
    alone = only_table(scenario, scenario.consumers[name].table)
    return consumer_cures(alone, name, seed, HEADROOM)
