"""What a forecast measures: totals, peaks, events, a timeline and the bill."""
