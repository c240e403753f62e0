"""Our own errors, which name a cause and a fix. DynamoDB's are in `items.errors`."""


class ThermodynamoError(Exception):
    """An error that the user can put right. Its message is shown as it is, on one line."""


class NotFoundError(ThermodynamoError):
    """A table or index that the user named does not exist."""


class StoreError(ThermodynamoError):
    """The store cannot be opened or written."""


class SyncError(StoreError):
    """The disk failed to sync a commit, which can now be neither undone nor trusted."""
