"""What a read or a write costs, in capacity units (documented)."""

READ_UNIT_BYTES = 4096
WRITE_UNIT_BYTES = 1024
TRANSACTION_FACTOR = 2  # Each item is read or written twice: to prepare, and to commit.
MAX_PAGE_BYTES = 1024 * 1024  # What one Query or Scan may read.
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024


def read_units(size_bytes: int, consistent: bool) -> float:
    """Even a read that finds nothing costs a unit. An eventually consistent one costs half."""
    units = -(-size_bytes // READ_UNIT_BYTES) or 1
    return units if consistent else units / 2


def write_units(size_bytes: int) -> int:
    return -(-size_bytes // WRITE_UNIT_BYTES) or 1


def item_write_units(old_bytes: int, new_bytes: int) -> int:
    """What a write costs for the item itself: its larger size, before or after. 0 is no item."""
    return write_units(old_bytes if old_bytes > new_bytes else new_bytes)


def entry_write_units(
    old_bytes: int, new_bytes: int, *, same_key: bool, changed: bool
) -> tuple[int, int]:
    """What a write costs one index: the units to delete the old entry, and to put the new one.

    A size of 0 means that the item has no entry, and 0 units that there is no such write. So an
    item takes one write to enter, to leave or to change in place, and two to change its index key.
    `changed` says whether anything that the index projects differs.
    """
    if old_bytes and new_bytes and same_key:
        # Assumed: like an item, an entry that changes in place costs its larger size.
        return 0, item_write_units(old_bytes, new_bytes) if changed else 0
    return old_bytes and write_units(old_bytes), new_bytes and write_units(new_bytes)
