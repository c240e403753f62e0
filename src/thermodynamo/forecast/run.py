"""Plays a scenario from start to end."""

from collections import deque
from collections.abc import Callable, Mapping
from copy import copy

from thermodynamo.capacity.events import Event
from thermodynamo.capacity.table import TableModel
from thermodynamo.forecast.actions import Director
from thermodynamo.forecast.flows.world import FlowWorld
from thermodynamo.forecast.growth import check_foreseen, check_reached
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.episodes import EpisodeLog, StopRule
from thermodynamo.forecast.outcome.observer import Observer
from thermodynamo.forecast.outcome.outcome import Measured, Outcome
from thermodynamo.forecast.outcome.series import Numbers, read_numbers
from thermodynamo.forecast.outcome.story import Story
from thermodynamo.forecast.outcome.timeline import Timeline, sample_times_us
from thermodynamo.forecast.workload.scenario import Expectation, Scenario
from thermodynamo.forecast.world import Probe, World
from thermodynamo.quantities.durations import SECOND_US


def forecast(
    scenario: Scenario,
    *,
    models: Mapping[str, TableModel] = {},
    exact: bool = False,
    seed: int = 0,
    timeline: bool = False,
    stop: StopRule | None = None,
    probe: Probe | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Plays a scenario, as flows or, with `exact`, request by request.

    A table in `models` starts from a fork of that model, which must have been advanced to
    `scenario.start_us`: with its settings, capacity, auto scaling, burst, heat, partitions and
    backlog. Its description then gives only its keys, so change its capacity with an action.

    `timeline` adds samples for charts, and changes nothing else. `stop` is asked after each step
    whether the question is answered: see `calm_for` and `on_first` in `outcome.episodes`.
    A `probe` takes the place of the samples and of the evidence for findings, which is quicker.
    """
    assert not (exact and models), "A model has no items for the engine to play on."
    check_foreseen(scenario)
    world = _exact_world(scenario, seed) if exact else FlowWorld(scenario, models, seed)
    story, bill = Story(scenario, world), Bill(scenario, world)
    director = Director(scenario, world, story, bill)
    sampled, observer = Timeline(scenario, world), Observer(scenario, world)
    director.begin(each for name, each in scenario.tables.items() if name not in models)
    log = EpisodeLog(scenario, world)
    looks = set() if probe else observer.times_us()

    def count_splits(table: str, event: Event) -> None:
        observer.evidence[table][event.index].heat_splits += event.kind == "split" and bool(
            event.key
        )

    end_us, steps = scenario.duration_us, deque(director.steps())
    samples, probed = set(() if probe else sample_times_us(end_us)), probe.times_us if probe else []
    asked = {time_us for each in scenario.expectations for time_us in _times_us(each, end_us)}
    measured: dict[int, Numbers] = {}
    now_us = start_us = scenario.start_us
    before, seconds = world.tallies, 1.0
    for mark_us in sorted(
        {*samples, *probed, *asked, *looks, *(at_us for at_us, _ in steps if at_us <= end_us)}
    ):
        while now_us < start_us + mark_us:
            next_us = max(now_us + 1, min(start_us + mark_us, world.horizon_us()))
            bill.add_time(next_us - now_us)
            before = {name: copy(tally) for name, tally in world.tallies.items()}
            seconds = (next_us - now_us) / SECOND_US
            world.advance(next_us)
            log.add_step(now_us - start_us, next_us - start_us)
            story.gather(count_splits)
            now_us = next_us
        check_reached(each for t in scenario.tables for each in world.model(t).resources())
        while steps and steps[0][0] == mark_us:
            steps.popleft()[1](now_us)
            story.gather(count_splits)
        if (timeline and mark_us in samples) or mark_us in asked:
            numbers = read_numbers(scenario, world, bill, now_us)
            measured |= {mark_us: numbers} if mark_us in asked else {}
        if mark_us in samples:
            if timeline:
                sampled.add(mark_us, numbers)
            story.sample(now_us)
            on_progress(mark_us / end_us)
        if mark_us in samples or mark_us in looks:
            observer.look(now_us)
        if (stop and stop(mark_us, log.episodes)) or (probe and probe.look(mark_us, world)):
            break

    return Outcome(
        scenario=scenario,
        exact=exact,
        seed=seed,
        played_us=now_us - start_us,
        last_rates={n: each.rates_since(before[n], seconds) for n, each in world.tallies.items()},
        episodes=log.episodes,
        models={name: world.model(name) for name in scenario.tables},
        cost_usd={name: round(usd, 6) for name, usd in bill.totals().items()},
        cost_parts_usd={
            s: {n: round(usd, 6) for n, usd in p.items()} for s, p in bill.parts().items()
        },
        tallies=world.tallies,
        evidence=observer.finish(),
        outcomes=[
            _outcome(each, measured, end_us)
            for each in scenario.expectations
            if _times_us(each, end_us)[0] in measured
        ],
        events=story.happenings(),
        seconds=sampled.seconds,
        series=sampled.kept_series() if timeline else {},
        heat=sampled.heat,
    )


def _exact_world(scenario: Scenario, seed: int) -> World:
    from thermodynamo.forecast.exact.world import ExactWorld  # It brings in the whole engine.

    return ExactWorld(scenario, seed)


def _times_us(expectation: Expectation, end_us: int) -> list[int]:
    at_us = end_us if expectation.at_us is None else expectation.at_us
    return [at_us] if expectation.since_us is None else [at_us, expectation.since_us]


def _outcome(expectation: Expectation, measured: dict[int, Numbers], end_us: int) -> Measured:
    now, *before = (measured[at].get(expectation.path, 0) for at in _times_us(expectation, end_us))
    return Measured(expectation, round(now - sum(before), 6))
