"""Finds the file of a nested stack."""

import re
from pathlib import Path
from typing import Any

from thermodynamo.files.templates import documents
from thermodynamo.files.templates.reading import TemplateReading
from thermodynamo.files.templates.values import Block

NESTED_TYPES = ("AWS::CloudFormation::Stack", "AWS::Serverless::Application")
_CDK_ASSET = re.compile(r"([0-9a-f]{64})\.json")


def nested_file(resource: Block, properties: Any, reading: TemplateReading) -> Path | None:
    """A nested stack's template, or None if it is not in or below the parent's folder."""
    folder, metadata = resource.place.path.parent, resource.get("Metadata")
    homes = ((properties, "TemplateURL"), (properties, "Location"), (metadata, "aws:asset:path"))
    names = [owner.get(member) for owner, member in homes if isinstance(owner, Block)]
    if asset := _CDK_ASSET.search(repr(resource.get("Properties"))):
        names.append(_cdk_source(folder, asset[1], reading))
    paths = (folder / name for name in names if isinstance(name, str))
    return next(filter(reading.may_include, paths), None)


def _cdk_source(folder: Path, digest: str, reading: TemplateReading) -> Any:
    """The local file of a template that CDK names by its digest, from CDK's asset manifests."""

    def sources() -> dict[str, Any]:
        manifests = [documents.load(path, reading) for path in folder.glob("*.assets.json")]
        files = [each.block("files") for each in manifests if isinstance(each, Block)]
        return {key: each.block(key).block("source").get("path") for each in files for key in each}

    return reading.once(folder, "assets", sources).get(digest)
