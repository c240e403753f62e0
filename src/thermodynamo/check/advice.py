"""Finds each flaw's fixes with `simulate`'s search, on the scenario that `check` would write."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from thermodynamo.capacity.access import WRITE
from thermodynamo.capacity.units import read_units
from thermodynamo.check.assessment import Assessment
from thermodynamo.check.emitting import scenario_of
from thermodynamo.check.flaws import Flaw
from thermodynamo.check.forecasts import is_too_large, spelled_wait
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.files.scenarios.writing import scenario_document
from thermodynamo.findings.finding import Fix, fix
from thermodynamo.findings.problems import FewPartitions, ScalingLag
from thermodynamo.fixes.index_changes import MakeIndexesGlobal
from thermodynamo.fixes.pricing import Price, charged_once_usd
from thermodynamo.fixes.search import wording
from thermodynamo.fixes.search.mending import Plan, mend
from thermodynamo.fixes.search.plans import Named, plans_for
from thermodynamo.fixes.search.repairs import ChangeKind
from thermodynamo.fixes.search.replay import Replay, only_table, replay
from thermodynamo.forecast.workload.scenario import READS
from thermodynamo.quantities.numbers import figure
from thermodynamo.simulate.tried import Tried, Trier

_SEED = 0  # `simulate`'s own.
_WORTHWHILE = 0.05  # A fix must take at least this share off the harm.
_ALL = 0.999


class Adviser:
    """Tables share nothing, so each is played alone, and the others' outcomes are added to it."""

    def __init__(self, assessments: list[Assessment]) -> None:
        self._scenario = scenario_of(assessments)
        self._assessments = {it.table.name: it for it in assessments}
        self._base = cache(self._play)
        self._tried: dict[str, tuple[Tried, Replay] | None] = {}  # By the plan's repr.

    def advise(self, flaw: Flaw) -> None:
        """Gives its finding the fixes that help, those that lose nothing first."""
        finding = flaw.finding
        if (played := self._base(finding.table)) is None:
            finding.message += " It is too large for fixes to be forecast."
            return
        trier, base = played
        before = base.harm(finding.table)
        for action, plan in _plans(flaw, base):
            if repr(plan) not in self._tried:
                self._tried[repr(plan)] = _tried(plan, trier)
            if (found := self._tried[repr(plan)]) is None:
                continue
            tried, after = found
            harm = tried.harms[finding.table]
            helps = harm.is_less_than(before, _WORTHWHILE)
            # Burst can hide a small shortfall for the whole run, but more capacity still ends it.
            if flaw.saving or (action.startswith("raise") and not (any(before) and plan.kinds)):
                helps = not before.is_less_than(harm)
            if helps and all(tried.patch != each["patch"] for each in finding.fixes):
                finding.fixes.append(self._fix(action, flaw, tried, base, after))
        finding.fixes.sort(key=lambda each: each["outcome"]["failed"])

    def _play(self, table: str) -> tuple[Trier, Replay] | None:
        """Plays one table as it is. Returns None if `simulate` would refuse it, or be slow."""
        it = self._assessments[table]
        if any(is_too_large(each, it.target(each).rate) for each in it.held):
            return None
        file = ScenarioFile(Path(), b"", scenario_document(only_table(self._scenario, table)), {})
        with suppress(ThermodynamoError):
            scenario = file.read({})
            return Trier(file, scenario, _SEED, exact=False), replay(scenario, _SEED)
        return None

    def _fix(self, action: str, flaw: Flaw, tried: Tried, base: Replay, after: Replay) -> Fix:
        table, limit, scenario = flaw.finding.table, flaw.limit, base.scenario
        rates = [
            after.outcome.last_rates[name]
            for name, each in after.scenario.traffic.items()
            if (each.operation not in READS) == (limit.access == WRITE)
            if limit.access == WRITE or each.index == limit.index
        ]
        share = sum(e.accepted for e in rates) / (sum(e.offered for e in rates) or 1)
        wanted = self._assessments[table].target(limit).rate
        rate, lost = wanted if share >= _ALL else wanted * share, tried.harms[table].lost
        effect = f"takes {figure(rate)} {limit.access}s a second"
        seconds = tried.trouble_s[table] if lost else 0
        if rate < wanted:
            effect = f"takes {figure(rate)} of {figure(wanted)} {limit.access}s a second"
        elif lost:
            effect += f", but {table} loses {lost:,} requests in about {spelled_wait(seconds)}"
        price = Price(
            after.outcome.costs.month_usd - base.outcome.costs.month_usd,
            charged_once_usd(after.outcome) - charged_once_usd(base.outcome),
        )
        effect += f", {price.spelled()}"
        if price.monthly_usd > 1 and all(e.scenario.tables[table].on_demand for e in (base, after)):
            effect += ", as throttled requests cost nothing" * bool(base.harm(table).lost)
        drawbacks = dict.fromkeys(filter(None, map(wording.drawback, tried.changes)))
        others = filter(None, (self._base(name) for name in self._assessments if name != table))
        totals = [tried.totals, *(played.totals() for _, played in others)]
        figures = tried.figures(action, flaw.problem, scenario) if flaw.problem else {}
        if "shards" in figures and limit.access == WRITE:
            figures["added_read_units"] = (figures["shards"] - 1) * read_units(0, consistent=False)
        changes = (wording.instruction(each, scenario, own_names=False) for each in tried.changes)
        return fix(
            action,
            ". ".join([effect, *drawbacks]),
            **figures | flaw.members | {"per_second": round(rate, 3), "seconds": seconds},
            changes=list(dict.fromkeys(changes)),
            patch=tried.patch,
            outcome={name: round(sum(each[name] for each in totals), 6) for name in tried.totals},
            **price.members(),
        )


def _tried(plan: Plan, trier: Trier) -> tuple[Tried, Replay] | None:
    """Runs a plan's search. Returns None if it finds nothing, or its patch would be refused."""
    with suppress(ThermodynamoError):
        changes, after = mend(trier.scenario, plan, _SEED)
        if tried := trier.changes(changes, after):
            return tried, after
    return None


def _plans(flaw: Flaw, base: Replay) -> Iterator[Named]:
    table = flaw.finding.table
    if flaw.saving:
        yield flaw.saving[0], Plan(table, flaw.saving[1])
    if (problem := flaw.problem) is None:
        return
    # The search asks which streams of traffic make the demand, and the replay has seen that.
    seen = next(each for each in base.outcome.evidence[table] if each.index == problem.index)
    load = seen.loads[problem.access]
    peak = replace(problem.peak, rates=load.peak.rates)
    load = replace(problem.load, peak=peak, peak_units=load.peak_units)
    problem = replace(problem, peak=peak, load=load)
    plans = plans_for(problem, base)
    if isinstance(problem, ScalingLag | FewPartitions):
        # It meets its rate after a wait, so all that it needs is its capacity sooner.
        for action, plan in islice(plans, 1):
            if action == "pre-warm":
                yield action, plan
            elif action == "raise-capacity":
                yield (
                    "raise-minimum",
                    plan if flaw.finding.severity == "note" else replace(plan, kinds=()),
                )
        return
    for action, plan in plans:
        if not plan.scheduled:  # The rate is steady.
            yield action, replace(plan, kinds=plan.kinds and (ChangeKind.CAPACITY, ChangeKind.KEYS))
    if problem.load.obstacle == "one-item-collection":
        yield (
            "use-global-index",
            Plan(table, (MakeIndexesGlobal(table, None),), (ChangeKind.CAPACITY,)),
        )
