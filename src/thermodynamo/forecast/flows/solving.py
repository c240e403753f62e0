"""Finds where an increasing function of a chance meets a limit."""

from collections.abc import Callable
from math import comb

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


def fitting_in_batch(size: int, part: float, room: int) -> float:
    """The share that pass of a batch's items for one bucket, which has room for so many at once.

    Each of the batch's `size` items goes to that bucket with the chance `part`.
    """
    if room >= size or part <= 0:
        return 1.0
    part = min(1.0, part)
    left_over = sum(
        (count - room) * comb(size, count) * part**count * (1 - part) ** (size - count)
        for count in range(room + 1, size + 1)
    )
    lost = left_over / (size * part)
    return 1 - lost if lost > 1e-4 else 1.0  # Less than this would only make a false alarm.


def passing_at_random(load: float, room: float) -> float:
    """The share of random arrivals that pass a bucket with room for so many, at a load of 1 when
    they come as fast as it refills. It is the loss of a finite queue, with half the variance."""
    if load > 1:
        return passing_at_random(1 / load, room) / load
    if load > 1 - 1e-9:
        return 1 - 1 / (2 * room + 1)
    return float((1 - load ** (2 * room)) / (1 - load ** (2 * room + 1)))
