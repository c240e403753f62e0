"""Plays a scenario from start to end."""

from collections import deque
from collections.abc import Callable
from functools import partial

from thermodynamo.capacity.description import TableDescription
from thermodynamo.capacity.events import Event
from thermodynamo.capacity.state import State, table_state
from thermodynamo.forecast.actions import Director
from thermodynamo.forecast.flows.spread import NAMELESS
from thermodynamo.forecast.flows.world import FlowWorld
from thermodynamo.forecast.growth import check_foreseen, check_reached
from thermodynamo.forecast.outcome.bill import Bill
from thermodynamo.forecast.outcome.observer import Observer
from thermodynamo.forecast.outcome.outcome import Measured, Outcome
from thermodynamo.forecast.outcome.series import Numbers, read_numbers, source_numbers
from thermodynamo.forecast.outcome.story import Story
from thermodynamo.forecast.outcome.timeline import Timeline, sample_times_us
from thermodynamo.forecast.workload.scenario import Expectation, Scenario
from thermodynamo.forecast.world import START_US, World
from thermodynamo.items import key_bytes


def forecast(
    scenario: Scenario,
    *,
    exact: bool = False,
    seed: int = 0,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    check_foreseen(scenario)
    world = _exact_world(scenario, seed) if exact else FlowWorld(scenario, seed)
    story, bill = Story(scenario, world), Bill(scenario, world)
    director = Director(scenario, world, story, bill)
    timeline, observer = Timeline(scenario, world), Observer(scenario, world)
    director.begin()
    looks = observer.times_us()

    def count_splits(table: str, event: Event) -> None:
        observer.evidence[table][event.index].heat_splits += event.kind == "split" and bool(
            event.key
        )

    end_us, steps = scenario.duration_us, deque(director.steps())
    samples = set(sample_times_us(end_us))
    asked = {time_us for each in scenario.expectations for time_us in _times_us(each, end_us)}
    measured: dict[int, Numbers] = {}
    now_us = START_US
    for mark_us in sorted(
        samples | asked | looks | {at_us for at_us, _ in steps if at_us <= end_us}
    ):
        while now_us < START_US + mark_us:
            next_us = max(now_us + 1, min(START_US + mark_us, world.horizon_us()))
            bill.add_time(next_us - now_us)
            world.advance(next_us)
            story.gather(count_splits)
            now_us = next_us
        check_reached(each for t in scenario.tables for each in world.model(t).resources())
        while steps and steps[0][0] == mark_us:
            steps.popleft()[1](now_us)
            story.gather(count_splits)
        if mark_us in samples or mark_us in asked:
            numbers = read_numbers(scenario, world, bill, now_us)
            measured |= {mark_us: numbers} if mark_us in asked else {}
        if mark_us in samples:
            timeline.add(mark_us, numbers)
            story.sample(now_us)
            on_progress(mark_us / end_us)
        if mark_us in samples or mark_us in looks:
            observer.look(now_us)

    return Outcome(
        scenario=scenario,
        exact=exact,
        seed=seed,
        **source_numbers(scenario, world),
        tables={name: _state(spec, world, now_us) for name, spec in scenario.tables.items()},
        cost_usd={name: round(usd, 6) for name, usd in bill.totals().items()},
        cost_parts_usd={
            s: {n: round(usd, 6) for n, usd in p.items()} for s, p in bill.parts().items()
        },
        tallies=world.tallies,
        evidence=observer.finish(),
        outcomes=[_outcome(each, measured, end_us) for each in scenario.expectations],
        events=story.happenings(),
        seconds=timeline.seconds,
        series=timeline.kept_series(),
        heat=timeline.heat,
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


def _state(table: TableDescription, world: World, now_us: int) -> State:
    state = table_state(table.name, world.model(table.name), partial(_name_key, table), now_us)
    for name, index in state["indexes"].items():
        blocking = world.is_blocking(table.name, name)
        index["backlog"] |= {"blocking_writes": blocking, "pushing_back": blocking}
    return state


def _name_key(table: TableDescription, index: str | None, collection: bytes) -> object:
    if collection[key_bytes.HASH_BYTES :] == NAMELESS:
        return None
    attribute = table.key_names(index)[0]
    return {attribute: {"S": key_bytes.decode("S", collection, key_bytes.HASH_BYTES)[0]}}
