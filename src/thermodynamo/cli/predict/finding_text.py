"""The words about findings that `check` and `profile` share."""

from thermodynamo.cli.predict.workflows import LEVELS
from thermodynamo.json_types import Json
from thermodynamo.quantities.numbers import counted


def fix_sentence(fix: Json) -> str:
    return ": ".join(filter(None, (". ".join(fix["changes"]), fix["effect"]))) + "."


def finding_title(finding: Json) -> str:
    return f"{finding['code']} in {'/'.join(filter(None, (finding['table'], finding['index'])))}"


def unmatched(result: Json) -> list[str]:
    return [f"--ignore {each} matches no finding." for each in result["unmatched_ignores"]]


def finding_counts(result: Json) -> str:
    severities = [finding["severity"] for finding in result["findings"]]
    counts = [counted(severities.count(each), each) for each in LEVELS if each in severities]
    counts += [f"{len(result['accepted']):,} accepted"] if result["accepted"] else []
    return ", ".join(counts) or "no findings"


def how_sure(result: Json) -> list[str]:
    """Whether a report's verdict holds across the model's guesses, if that was tested."""
    return list((result.get("certainty") or {}).get("summary", ()))
