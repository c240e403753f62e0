"""How far the backfill of each index that a run creates has got."""

from msgspec import Struct

from thermodynamo.quantities.durations import rough_duration


class BackfillOutcome(Struct):
    """The progress of one new index's backfill. Times are seconds from the scenario's start."""

    table: str
    index: str
    created_s: float
    finished_s: float | None = None  # When the index became active, if it has.
    share_done: float = 0

    def in_words(self) -> str:
        name = f"{self.table}/{self.index}"
        if self.finished_s is None:
            return f"The backfill of {name} does not finish: it is {self.share_done:.0%} done."
        took = rough_duration(self.finished_s - self.created_s)
        return f"{name} is active at {rough_duration(self.finished_s)}, {took} after it is created."
