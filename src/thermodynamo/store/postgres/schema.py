"""The tables, all in the schema `thermodynamo`. They are part of the stored format."""

from thermodynamo.errors import StoreError
from thermodynamo.store.postgres.link import Link
from thermodynamo.store.protocol import FORMAT_VERSION

# Advisory locks, which belong to one database.
SETUP_LOCK, MEMBER_LOCK, LEADER_LOCK = (int.from_bytes(b"ThDy") << 8 | n for n in range(3))

_TABLES = f"""
    CREATE SCHEMA IF NOT EXISTS thermodynamo;
    CREATE TABLE format (version integer NOT NULL);
    INSERT INTO format VALUES ({FORMAT_VERSION});

    -- A key may be longer than an index entry, so it is cut in two, and its tail is hashed.
    CREATE TABLE rows (
        space bigint, head bytea, digest bytea, tail bytea NOT NULL,
        size bigint NOT NULL, body bytea,
        PRIMARY KEY (space, head, digest)
    ) WITH (fillfactor = 80);

    -- A write is noted while its item is locked, so the log's own position orders an item's writes.
    CREATE TABLE journal (
        position pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn(), body bytea NOT NULL
    ) WITH (vacuum_truncate = false);

    CREATE UNLOGGED TABLE calls (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), made timestamptz NOT NULL DEFAULT now(),
        channel text NOT NULL, request bytea, reply bytea
    ) WITH (vacuum_truncate = false);

    CREATE TABLE fleet (
        options text NOT NULL, version bigint NOT NULL, keeper_only boolean NOT NULL,
        clock_us bigint NOT NULL, clock_set timestamptz NOT NULL, clock_speed integer NOT NULL
    );
    INSERT INTO fleet VALUES ('', 0, false, 0, now(), 0);
"""


def prepare(link: Link) -> None:
    """Makes or upgrades the tables, and refuses a database that is not ours to change."""
    name = link.address.name
    link.execute(f"BEGIN; SELECT pg_advisory_xact_lock({SETUP_LOCK})")
    try:
        listed = link.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'thermodynamo'")
        missing = {"format", "rows", "journal", "calls", "fleet"} - {row[0] for row in listed}
        found = None if "format" in missing else link.value("SELECT max(version) FROM format")
        if not listed:
            link.execute(_TABLES)
        elif found is not None and found > FORMAT_VERSION:
            raise StoreError(
                f"{name} has format {found}, but this release reads up to {FORMAT_VERSION}. "
                "Upgrade Thermodynamo, or choose another database."
            )
        elif missing or found is None:
            raise StoreError(
                f"The schema thermodynamo in {name} is damaged, or is not ours: it lacks the table "
                f"{min(missing, default='format')}. Choose another database."
            )
        elif found < FORMAT_VERSION:
            _upgrade(link)
        link.execute("COMMIT")
    except StoreError:
        link.roll_back()
        raise


def _upgrade(link: Link) -> None:
    """Format 2 only adds to format 1, but an older router would drop what it adds."""
    if not link.value(f"SELECT pg_try_advisory_xact_lock({MEMBER_LOCK})"):
        raise StoreError(
            f"Routers of an earlier release serve {link.address.name}. Stop them all first: this "
            f"release upgrades the data to format {FORMAT_VERSION}."
        )
    link.execute(f"UPDATE format SET version = {FORMAT_VERSION}")
