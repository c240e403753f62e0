"""Careful code passes under `harsh`, and careless code fails. `make sweep` tries 100 seeds."""

import os

import pytest

from tests.harsh.programs import PROGRAMS
from thermodynamo import Database
from thermodynamo.engine.harsh.dice import MEANINGS, Behavior

SEEDS = range(int(os.environ.get("SEEDS", "2")))
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda each: each.__name__)


def test_every_behavior_has_a_program_and_a_meaning():
    assert set(PROGRAMS.values()) == set(Behavior) == set(MEANINGS)


@each_program
@pytest.mark.parametrize("seed", SEEDS)
def test_careful_code_passes(program, seed):
    with Database(harsh=True, seed=seed, capacity="off" if seed % 2 else "real") as db:
        program(db, careful=True)


@each_program
def test_careless_code_passes_without_harsh(program):
    with Database() as db:
        program(db, careful=False)


@each_program
@pytest.mark.parametrize("seed", SEEDS)
def test_careless_code_is_caught_and_told_why(program, seed):
    behavior = PROGRAMS[program]
    with Database(harsh=[behavior], seed=seed, capacity="off" if seed % 2 else "real") as db:
        with pytest.raises(AssertionError):
            program(db, careful=False)
        assert f"  {behavior}, " in db.report()
        assert f"seed={seed}" in db.report()
