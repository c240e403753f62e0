"""What the terminal, the page and the JSON all say of a run, in the order that they say it."""

from typing import Any

from msgspec import to_builtins

from thermodynamo.json_types import Json
from thermodynamo.quantities.durations import SECOND_US
from thermodynamo.simulate.report.causes import aftermath, first_break
from thermodynamo.simulate.report.remedy import advice
from thermodynamo.simulate.report.times import Times
from thermodynamo.simulate.report.usage import usages
from thermodynamo.simulate.report.verdict import verdict
from thermodynamo.simulate.result import Result

_TRACED = ("offered", "accepted", "throttled", "failed", "consumed", "entries", "lag_seconds")


def certainty_sentences(result: Result) -> list[str]:
    """How sure the verdict and the remedy are. One line does for both if they hold."""
    verdict, remedy = result.certainty, (result.remedy or {}).get("certainty")
    if verdict and verdict.firm and remedy and remedy["firm"] and remedy["lost"] == [0, 0]:
        return [f"{verdict.sentences()[0]} So does the remedy."]
    return [*(verdict.sentences() if verdict else ()), *(remedy["summary"] if remedy else ())]


class RunSummary:
    def __init__(self, result: Result, document: Json | None = None) -> None:
        """`document` is the content of the scenario's file, which the result's fixes patch."""
        self.result, self.document = result, document or {}
        self.times = Times(result)
        self.usages = usages(result)
        self.verdict = verdict(result, self.times, self.usages)
        self.first_break = first_break(result, self.times)
        self.aftermath = aftermath(result, self.times)
        self.advice = advice(result, self.document)
        self.certainty = certainty_sentences(result)

    @property
    def tone(self) -> str:
        """The page's colour: the verdict's severity, but never `fine` if that hangs on a guess."""
        certainty, severity = self.result.certainty, self.verdict.severity
        return "warning" if severity == "fine" and certainty and not certainty.firm else severity

    @property
    def cause_title(self) -> str:
        broke = any(each.condition in ("throttled", "behind") for each in self.usages)
        return "What breaks first" if broke or self.result.failed else "What to watch"

    def as_json(self) -> dict[str, Any]:
        """The result's own JSON, with the verdict, usage, peaks and episodes."""
        result, whole = self.result, self.result.as_json()
        traced = {
            f"{path}/{name}": (trace, name)
            for path, trace in result.peaks.traces.items()
            for name in trace.names
            if name in _TRACED and trace.peak(name)[0]
        }
        whole["timeline"]["maxima"] = {
            path: trace.maxima(name, result.seconds) for path, (trace, name) in traced.items()
        }
        causes = {"first_break": self.first_break, "aftermath": self.aftermath}
        return {
            "verdict": to_builtins(self.verdict) | causes,
            "usage": to_builtins(self.usages),
            "peaks": {
                path: dict(zip(("value", "seconds"), trace.peak(name), strict=True))
                for path, (trace, name) in traced.items()
            },
            "episodes": [
                {
                    "kind": each.kind,
                    "table": each.table,
                    "index": each.index,
                    "source": each.source,
                    "reason": each.reason and str(each.reason),
                    "start_seconds": each.start_us / SECOND_US,
                    "end_seconds": each.end_us and each.end_us / SECOND_US,
                }
                for each in result.episodes
            ],
            **whole,
        }
