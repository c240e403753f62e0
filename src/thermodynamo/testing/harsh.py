"""A test's `harsh` and `seed` options, and the lines that say what a failed test met."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:  # Every run of pytest imports this module.
    from thermodynamo.engine.engine import Engine
    from thermodynamo.engine.harsh.dice import Dice


@dataclass
class HarshRun:
    """What a run of pytest gives to each database that does not choose for itself."""

    on: bool = False
    seed: int | None = None
    scope: str = ""  # The test or the fixture under way, which the draws depend on.
    command: str = ""  # What repeats the test under way.
    dice: "WeakSet[Dice]" = field(default_factory=WeakSet)  # Those that have the run's seed.
    used: list["Engine"] = field(default_factory=list)  # The harsh databases made in this test.


run = HarshRun()


def new_seed() -> int:
    return Random().randrange(1_000_000)  # The shared generator may be seeded by the tests.


def choose_dice(harsh: bool | Iterable[str] | None, seed: int | None) -> "Dice | None":
    from thermodynamo.engine.harsh.dice import Behavior, Dice
    from thermodynamo.errors import ThermodynamoError

    if not isinstance(harsh, bool | Iterable | None):
        raise ThermodynamoError(f"harsh is True, False or a list of behaviors, not {harsh!r}.")
    if not isinstance(seed, int | None):
        raise ThermodynamoError(f"seed is a whole number, not {seed!r}.")
    if harsh is None and not run.on and seed is not None:
        raise ThermodynamoError("seed is for a harsh database. Give harsh=True as well.")
    harsh = run.on if harsh is None else harsh
    if not harsh:
        return None
    behaviors = Behavior if harsh is True else [harsh] if isinstance(harsh, str) else harsh
    if seed is not None or run.seed is None:
        return Dice(new_seed() if seed is None else seed, behaviors)
    dice = Dice(run.seed, behaviors)
    dice.restart(run.scope)
    run.dice.add(dice)
    return dice


def attach_dice(db: "Engine", dice: "Dice") -> None:
    from thermodynamo.api.control.harsh import turn_on

    turn_on(db, dice)
    if run.command:  # Only pytest empties the list.
        run.used.append(db)


def report(db: "Engine") -> list[str]:
    """What a harsh database has done, and how to repeat it. Nothing for any other database."""
    if db.harsh is None:
        return []
    from thermodynamo.engine.harsh.dice import MEANINGS
    from thermodynamo.quantities.numbers import counted

    dice = db.harsh.dice
    if not dice.met:
        return [f"Harsh, with seed {dice.seed}, changed nothing that this test saw."]
    met = [f"  {kind}, {counted(n, 'time')}: {MEANINGS[kind]}" for kind, n in dice.met.items()]
    how = run.command if dice in run.dice else f"give the database seed={dice.seed}"
    return [f"Harsh, with seed {dice.seed}. This test met:", *met, f"To repeat it: {how}"]
