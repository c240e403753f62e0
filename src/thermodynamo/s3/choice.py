"""Opens what `serve --s3` names."""

from pathlib import Path

from thermodynamo.endpoints import endpoint_client
from thermodynamo.engine.object_store import ObjectStore
from thermodynamo.s3.folder import FolderStore

_ATTEMPTS = 5


def open_s3(url_or_folder: str) -> ObjectStore:
    """Nothing is sent to an endpoint until an export, import or bulk operation needs it."""
    if "://" not in url_or_folder:
        return FolderStore(Path(url_or_folder))
    client = endpoint_client("s3", url_or_folder, attempts=_ATTEMPTS)
    from thermodynamo.s3.endpoint import EndpointStore  # It needs botocore. A folder does not.

    return EndpointStore(client)
