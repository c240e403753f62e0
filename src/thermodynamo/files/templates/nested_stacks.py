"""Finds the file of a nested stack."""

import re
from pathlib import Path
from typing import Any

from thermodynamo.files.templates import documents
from thermodynamo.files.templates.reading import Reading
from thermodynamo.files.templates.values import Block

NESTED_TYPES = ("AWS::CloudFormation::Stack", "AWS::Serverless::Application")
_CDK_ASSET = re.compile(r"([0-9a-f]{64})\.json")


def nested_file(resource: Block, location: Any, reading: Reading) -> Path | None:
    """`location` is its TemplateURL or Location, resolved. None if the file is not at hand."""
    folder, metadata = resource.place.path.parent, resource.get("Metadata")
    names = [location, metadata.get("aws:asset:path") if isinstance(metadata, Block) else None]
    if asset := _CDK_ASSET.search(repr(resource.get("Properties"))):
        names.append(_cdk_source(folder, asset[1], reading))
    paths = (folder / name for name in names if isinstance(name, str))
    return next(filter(reading.may_include, paths), None)


def _cdk_source(folder: Path, digest: str, reading: Reading) -> Any:
    """CDK names a template in S3 by a digest, and lists each digest's file in its assets."""

    def sources() -> dict[str, Any]:
        manifests = [documents.load(path, reading) for path in folder.glob("*.assets.json")]
        files = [each.block("files") for each in manifests if isinstance(each, Block)]
        return {key: each.block(key).block("source").get("path") for each in files for key in each}

    return reading.once(folder, "assets", sources).get(digest)
