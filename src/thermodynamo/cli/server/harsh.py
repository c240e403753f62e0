"""`serve --harsh`: its checks and its seed."""

from random import randrange

from thermodynamo.engine.harsh.dice import Dice
from thermodynamo.errors import ThermodynamoError


def choose_dice(harsh: bool, seed: int | None, store: str | None) -> Dice | None:
    if not harsh:
        if seed is not None:
            raise ThermodynamoError("--seed is for --harsh. Items are loaded with --seed-items.")
        return None
    if store is not None:
        raise ThermodynamoError(
            "--harsh is for a single server, so not with --store: routers share neither their "
            "recent writes nor an order of requests, which a seed needs to repeat a run."
        )
    return Dice(randrange(1_000_000) if seed is None else seed)
