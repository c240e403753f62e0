"""Finds where an increasing function of a chance meets a limit."""

from collections.abc import Callable

_TOLERANCE = 1e-4
_MOST_ROUNDS = 60


def greatest_chance(amount: Callable[[float], float], limit: float) -> float:
    """The greatest chance, from 0 to 1, at which `amount` is within `limit`."""
    low, high = 0.0, 1.0
    over = amount(high) - limit
    if over <= 0:
        return high
    under = amount(low) - limit
    if under >= 0:
        return low
    # False position, with the Illinois rule so that neither end of the bracket sticks.
    close_enough, moved, error = -under * _TOLERANCE, 0, under
    for _ in range(_MOST_ROUNDS):
        if -close_enough <= error <= 0:
            break
        guess = low + (high - low) * under / (under - over)
        error = amount(guess) - limit
        if error > 0:
            high, over, under, moved = guess, error + close_enough / 2, under / (1 + (moved > 0)), 1
        else:
            low, under, over, moved = guess, error, over / (1 + (moved < 0)), -1
    return low


def in_batch(chance: float, size: int) -> float:
    """An item's chance, if it comes in a batch to a bucket that passes a lone one with `chance`.

    Items that come together find no refill between them: each passes only if the one before did.
    """
    if size == 1 or not 0 < chance < 1:
        return chance
    return chance * (1 - chance**size) / (1 - chance) / size


def passing_at_random(load: float, room: float) -> float:
    """The share of random arrivals that pass a bucket with room for so many, at a load of 1 when
    they come as fast as it refills. It is the loss of a finite queue, with half the variance."""
    if load > 1:
        return passing_at_random(1 / load, room) / load
    if load > 1 - 1e-9:
        return 1 - 1 / (2 * room + 1)
    return float((1 - load ** (2 * room)) / (1 - load ** (2 * room + 1)))
