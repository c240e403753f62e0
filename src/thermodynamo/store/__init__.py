"""Ordered keys and transactions, behind one small protocol. DynamoDB's rules sit above it."""

from thermodynamo.store.batches import delete_before, for_each_row, in_batches
from thermodynamo.store.protocol import Row, Store, Transaction

__all__ = ["Row", "Store", "Transaction", "delete_before", "for_each_row", "in_batches"]
