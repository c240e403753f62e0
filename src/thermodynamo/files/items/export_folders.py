"""The data files in the folder of a DynamoDB export to S3."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items.json_records import read_records
from thermodynamo.files.text_file import open_text

_MANIFEST = "manifest-files.json"
_SUMMARY = "manifest-summary.json"
# From the export's own folder, from AWSDynamoDB, or from the folder above that.
_PLACES = ("", "*/", "AWSDynamoDB/*/")
_DATA_SUFFIXES = (".json.gz", ".json", ".ion.gz", ".ion")


class ExportFile(NamedTuple):
    path: Path
    items: int | None = None  # As the manifest says.
    manifest: Path | None = None


def data_files_of(path: Path) -> list[ExportFile]:
    """The data files of an export, given its folder or manifest. Any other file gives itself."""
    if path.name in (_MANIFEST, _SUMMARY) and path.is_file():
        return _listed(path.with_name(_MANIFEST))
    if not path.is_dir():
        return [ExportFile(path)]
    manifests = sorted(found for place in _PLACES for found in path.glob(place + _MANIFEST))
    if len(manifests) > 1:
        raise ThermodynamoError(
            f"{path}: This holds {len(manifests)} exports. Name one, such as {manifests[0].parent}."
        )
    if manifests:
        return _listed(manifests[0])
    data = path / "data" if (path / "data").is_dir() else path
    files = sorted(each for each in data.iterdir() if not each.name.startswith((".", "_")))
    if not files or not all(each.name.endswith(_DATA_SUFFIXES) for each in files):
        raise ThermodynamoError(
            f"{path}: This folder is not an export, which has {_MANIFEST} or only data files. "
            "Name a file in it."
        )
    return [ExportFile(each) for each in files]


def _listed(manifest: Path) -> list[ExportFile]:
    parts = []
    with open_text(manifest) as file:
        for line, record in read_records(file):
            match record:
                case {"dataFileS3Key": str(key), "itemCount": bytes(count)} if count.isdigit():
                    name = PurePosixPath(key).name
                case _:
                    raise file.mistake(line, "Each entry needs dataFileS3Key and itemCount.")
            names = (f"data/{name}", f"data/{name.removesuffix('.gz')}", name)
            found = next(filter(Path.is_file, map(manifest.parent.joinpath, names)), None)
            if found is None:
                raise file.mistake(line, f"data/{name} is missing. Download the whole export.")
            parts.append(ExportFile(found, int(count[:20]), manifest))
    return parts
