from thermodynamo.capacity.description import ResourceDescription, TableDescription
from thermodynamo.capacity.throughput import Throughput
from thermodynamo.items.definitions import KeyAttribute, KeySchema, TableDefinition


def plain_table(name, key, throughput=None):
    """The description of a table with a string for a partition key, and nothing else."""
    return TableDescription(
        definition=TableDefinition(name=name, key=KeySchema((KeyAttribute(key, "S"),))),
        resources={None: ResourceDescription(throughput or Throughput())},
    )
