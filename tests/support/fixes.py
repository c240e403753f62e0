"""Plays a scenario with its fixes, and applies a patch as a user's own script would."""

import tempfile
from pathlib import Path

import yaml

from thermodynamo.files.scenarios.patches import ScenarioFile
from thermodynamo.simulate.remedies import with_fixes
from thermodynamo.simulate.result import simulate


def advised(path, processes=1, **options):
    file, scenario = ScenarioFile.open(path)
    return with_fixes(simulate(scenario, **options), file, processes=processes)


def play_with_fixes(document, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scenario.yaml"
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        return advised(path, **options)


def patched(target, patch):
    """RFC 7386, written apart from the product's own."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    keys = [key for key in {**target, **patch} if patch.get(key, True) is not None]
    return {k: patched(target.get(k), patch[k]) if k in patch else target[k] for k in keys}


def all_fixes(result):
    return [fix for finding in result.findings for fix in finding.fixes]


def by_action(result):
    return {fix["action"]: fix for fix in reversed(all_fixes(result))}
