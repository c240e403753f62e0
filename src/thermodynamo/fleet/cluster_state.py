"""The cluster state, which a router reads for each request: the time and the catalog's version."""

from typing import NamedTuple

from msgspec import json

from thermodynamo.capacity.settings import Settings
from thermodynamo.clock import Clock
from thermodynamo.engine.tables.records import TimelineRecord
from thermodynamo.errors import ThermodynamoError
from thermodynamo.store.postgres.link import Link

# PostgreSQL's own clock is the only one, so routers' clocks need not agree.
_READ = """
    SELECT clock_us + (elapsed * 1000000 * clock_speed)::bigint, version, keeper_only
    FROM fleet, extract(epoch FROM clock_timestamp() - clock_set) AS elapsed
"""


class ClusterState(NamedTuple):
    now_us: int
    version: int  # Rises whenever copies of the catalog are out of date.
    leader_only: bool  # Whether only the leader can answer for items: it alone holds faults.


class ToldClock(Clock):
    """A clock that is told the time before each piece of work."""

    def tell(self, now_us: int) -> None:
        self._now_us = now_us

    def now_us(self) -> int:
        return self._now_us


def read(link: Link) -> ClusterState:
    return ClusterState(*link.execute(_READ)[0])


def announce(link: Link, advanced_us: int, leader_only: bool) -> None:
    """Makes every router reload its copy of the catalog, and moves the shared clock."""
    link.execute(
        "UPDATE fleet SET version = version + 1, clock_us = clock_us + %s, keeper_only = %s",
        (advanced_us, leader_only),
    )


def _options(settings: Settings, speed: int) -> str:
    return json.encode((settings, speed)).decode()


def initialize(link: Link, settings: Settings, speed: int, timeline: TimelineRecord) -> None:
    """Stores the settings and the clock of the first router to start, for the others to match."""
    link.execute(
        "UPDATE fleet SET options = %s, version = version + 1, keeper_only = %s, clock_us = %s, "
        "clock_set = clock_timestamp(), clock_speed = %s",
        (
            _options(settings, speed),
            bool(settings.stale_reads_us),
            Clock(speed, timeline).now_us(),
            speed,
        ),
    )


def check_joins(link: Link, settings: Settings, speed: int) -> None:
    if link.value("SELECT options FROM fleet") != _options(settings, speed):
        raise ThermodynamoError(
            f"Other routers serve {link.address.name} with a different --set, --capacity, --clock "
            "or release. Give the same, or stop them all first."
        )
