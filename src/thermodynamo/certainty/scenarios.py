"""The verdict on a scenario's file, under any variant of the model."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from thermodynamo.certainty.claims import FINE, Claim, Judged
from thermodynamo.certainty.guesses import HASHING, Guesses, Variant, settings_in
from thermodynamo.certainty.hashings import Salts, extreme_hashings, salted
from thermodynamo.certainty.subjects import close_calls, subjects_of
from thermodynamo.certainty.weighing import Runner, Weighing, in_turn
from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.fixes.search.replay import Replay, replay
from thermodynamo.forecast.apart import parts_of
from thermodynamo.forecast.outcome.episodes import on_first
from thermodynamo.forecast.workload.scenario import Scenario
from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import rough_duration
from thermodynamo.quantities.numbers import counted

FAILS = "fails"
_LONG_STEPS = 500  # A forecast with more is cut short where that gives the same answer.

Claims = Callable[[Replay], Iterator[tuple[str, Claim]]]


def losses(played: Replay) -> Iterator[tuple[str, Claim]]:
    """Whether each table loses items, and each stream's consumer records."""
    for name, claim in troubles(played):
        if claim.answer == "slowed":
            claim = Claim(FINE, f"{claim.words} but loses nothing")
        yield name, claim


def troubles(played: Replay) -> Iterator[tuple[str, Claim]]:
    """Whether each table and each consumer fails, is only slowed, or is fine."""
    outcome, errors = played.outcome, dict.fromkeys(played.scenario.tables, 0)
    for name, each in played.scenario.functions.items():
        errors[each.table] += round(outcome.tallies[name].errors)
    for name in played.scenario.tables:
        harm, claim = played.harm(name), Claim(FINE, f"{name} is never throttled")
        if harm.lost:
            claim = Claim(FAILS, f"{name} loses {counted(harm.lost, 'item')}")
        elif errors[name]:
            claim = Claim(FAILS, f"{name} has {counted(errors[name], 'failed invocation')}")
        elif harm.throttled:
            claim = Claim("slowed", f"{name} throttles {counted(harm.throttled, 'attempt')}")
        elif harm.lag_s:
            claim = Claim("slowed", f"{name} has an index {rough_duration(harm.lag_s)} behind")
        yield f"tables/{name}", claim
    for name, reader in outcome.readers.items():
        claim = Claim(FINE, f"{name} keeps up with its stream")
        if lost := round(reader.lost):
            claim = Claim(FAILS, f"{name} loses {counted(lost, 'record')}")
        elif reader.peak_age_us > reader.behind_us:
            claim = Claim("slowed", f"{name} falls behind its stream")
        yield f"consumers/{name}", claim


class ScenarioJudge(Struct, frozen=True):
    """Plays a file with a patch, as flows. It pickles, so that a worker process can have it."""

    file: ScenarioFile
    patch: Json
    seed: int
    claims: Claims
    hashings: Mapping[str, Salts] = {}

    def scenario(self, variant: Variant) -> Scenario:
        """The file is read again, since a load's speed and an action's time follow settings."""
        file = self.file.with_settings(settings_in(variant))
        return salted(file.read(self.patch), self.hashings.get(variant.get(HASHING, ""), {}))

    def __call__(self, variant: Variant, failing: Collection[str] = ()) -> Judged:
        """The tables that are expected to be `failing` are played only until they do."""
        try:
            scenario = self.scenario(variant)
            parts = parts_of(scenario) if failing else [scenario]
            return self._judged([self._play(each, failing) for each in parts])
        except ThermodynamoError as error:
            return Judged({"": Claim("refused", f"it cannot be played ({error})")})

    def _play(self, part: Scenario, failing: Collection[str]) -> Replay:
        name, *others = part.tables
        if name in failing and not (others or part.consumers):
            played = replay(part, self.seed, peaks=True, stop=on_first("failing"))
            is_whole = played.outcome.played_us == part.duration_us
            if is_whole or dict(self.claims(played))[f"tables/{name}"].answer == FAILS:
                return played
        return replay(part, self.seed, peaks=True)

    def _judged(self, parts: list[Replay]) -> Judged:
        subjects = [subjects_of(each.outcome) for each in parts]
        is_whole = all(each.outcome.played_us == each.scenario.duration_us for each in parts)
        lost = sum(each.harm(name).lost for each in parts for name in each.scenario.tables)
        return Judged(
            {name: claim for each in parts for name, claim in self.claims(each)},
            frozenset(["keys"] if self.hashings else []).union(*subjects),
            lost if is_whole else None,
            frozenset(end for each in parts for end in close_calls(each.outcome)),
        )

    def weighed(
        self, given: Collection[str] = (), played: Replay | None = None, run: Runner = in_turn
    ) -> tuple["ScenarioJudge", Weighing]:
        """Tests its verdict. Also returns itself with the hashings that were chosen for that.

        `given` are fixed, as are the settings that the file and its overrides name. `played` is the
        default model's replay, with peaks, if there has been one.
        """
        if played is None or played.outcome.exact:
            played = replay(self.scenario({}), self.seed, peaks=True)
        judge = replace(self, hashings=extreme_hashings(played.outcome))
        guesses = Guesses(played.scenario.settings, {*given, *self.file.named_settings})
        default = judge._judged([played])
        failing = [
            n for n in played.scenario.tables if default.claims[f"tables/{n}"].answer == FAILS
        ]
        is_long = failing and played.outcome.steps > _LONG_STEPS
        quick = partial(judge, failing=failing) if is_long else None
        return judge, Weighing(judge, default, guesses, run, quick)
