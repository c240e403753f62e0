"""The estimate of what overwrites cost, past the keys that are kept, against keeping them all."""

import os
from random import Random

import pytest

from thermodynamo.capacity.units import entry_write_units
from thermodynamo.check.sampling.history import KEPT_KEYS, NO_ENTRY, Entry, History

KEYS, WRITES = 3 * KEPT_KEYS, 7 * KEPT_KEYS
ORDERS = [
    lambda n, random: n % KEYS,
    lambda n, random: random.randrange(KEYS),
    lambda n, random: int(KEYS * random.random() ** 4),
    lambda n, random: random.randrange(20) if n % 2 else n // 2 % KEYS,
    lambda n, random: -random.randrange(1, 15_000) if n % 2 else n,
]


def units(old, new, same_key, changed):
    return sum(
        entry_write_units(old.size_bytes, new.size_bytes, same_key=same_key, changed=changed)
    )


def totals(order, random, writes=WRITES):
    history, known, estimated, exact = History(1), {}, 0, 0
    changing, sizes = (
        random.choice([0, 0.05, 0.5, 1]),
        random.choice([[50], [0, 50], [0, 50, 4000]]),
    )
    for n in range(writes):
        key = order(n, random)
        old = new = known.get(key, NO_ENTRY)
        if key not in known or random.random() < changing:
            size = random.choice(sizes)
            new = Entry(size, size, n, random.randrange(2)) if size else NO_ENTRY
        known[key] = new
        (found,) = history.replace(b"%d" % key, [new])
        estimated += units(found.old, new, found.same_key, found.changed)
        exact += units(old, new, old.key == new.key, old.content != new.content)
    return estimated, exact, history


@pytest.mark.parametrize("seed", range(max(2, int(os.environ.get("SEEDS", "0")))))
def test_it_is_within_two_percent(seed):
    estimated, exact, history = totals(ORDERS[seed % len(ORDERS)], Random(seed))
    assert not history.is_exact
    assert estimated == pytest.approx(exact, rel=0.02)


def test_it_is_exact_for_as_many_keys_as_are_kept():
    estimated, exact, _ = totals(lambda n, _: n % KEPT_KEYS, Random(0), 2 * KEPT_KEYS)
    assert estimated == exact
