"""Random incidents and healthy runs, diagnosed from nothing but what AWS would show of them.

`python -m tests.diagnose.test_blind FIRST COUNT` prints the figures for other seeds.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.diagnose.incidents import KINDS, random_case
from tests.diagnose.observing import observe
from tests.support import scenarios
from thermodynamo.capacity.settings import read_settings
from thermodynamo.diagnose.diagnosis import Diagnosis
from thermodynamo.files.collected import read_collected

SEEDS = int(os.environ.get("SEEDS", len(KINDS)))


def diagnosed(text, **options):
    """By the default settings, whatever the scenario's were."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "seen.json")).write_text(text)
        return Diagnosis(
            read_collected([path]), read_settings({"control.delays": "real"}), **options
        )


class Marks(NamedTuple):
    """Whether each thing was right. None where it does not apply."""

    first_finding: bool
    healthy_without_error: bool | None
    backlog_in_range: bool | None
    top_within_twice: bool | None
    partitions_in_range: bool
    burst_in_range: bool


def marked(seed, **options):
    case = random_case(seed)
    text, truth = observe(
        scenarios.read(case.document),
        counts_age_minutes=case.counts_age_minutes,
        reasons=case.reasons,
    )
    answer = diagnosed(text, **options).as_json()
    findings = [each for each in answer["findings"] if each["severity"] != "note"]
    first = (findings[0]["code"], findings[0]["index"]) if findings else (None, None)
    hidden = {each["index"]: each for each in answer["estimates"]}
    backlog = truth.backlog_units.get(case.index, 0)
    low, high = hidden[case.index].get("backlog_units", (0, 0))
    right = {(case.code, case.index)}
    if backlog and not any(each["severity"] == "error" for each in findings):
        right.add(("index-backlog", case.index))  # The backlog is all that is left of it.
    marks = Marks(
        first in right,
        None if case.code else all(each["severity"] != "error" for each in findings),
        low <= backlog <= high if backlog else None,
        high <= 2 * backlog if backlog and case.kind == "index-capacity" else None,
        all(within(count, hidden[name]["partitions"]) for name, count in truth.partitions.items()),
        all(
            within(units, hidden[name][member], slack=0.02 * hidden[name][member][1] + 100)
            for (name, access), units in truth.burst_units.items()
            if (member := f"{access}_burst_units") in hidden[name]
        ),
    )
    return marks, f"seed {seed}, {case.kind}: {first}, backlog {backlog} in {low} to {high}"


def within(value, ends, slack=0):
    return ends[0] - slack <= value <= ends[1] + slack


def scores(seeds, **options):
    """For each mark, how many were right, and of how many."""
    rows = []
    for seed in seeds:
        marks, said = marked(seed, **options)
        rows.append(marks)
        if wrong := [name for name, mark in marks._asdict().items() if mark is False]:
            print(said, wrong)
    columns = zip(Marks._fields, zip(*rows, strict=True), strict=True)
    return {name: (each.count(True), len(each) - each.count(None)) for name, each in columns}


def test_the_cause_and_the_backlog_are_found():
    wrong = {
        n: total - right for n, (right, total) in scores(range(SEEDS), with_fixes=False).items()
    }
    assert wrong.pop("healthy_without_error") == 0
    assert wrong.pop("first_finding") <= 0.05 * SEEDS
    assert max(wrong.values()) <= 1 + 0.02 * SEEDS


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    print(scores(range(first, first + count), with_fixes="--fixes" in sys.argv))
