"""Detects a template's format, and calls that format's reader."""

from pathlib import Path

from thermodynamo.files.templates import api_json, documents, programs
from thermodynamo.files.templates.cloudformation import read_stack
from thermodynamo.files.templates.drafts import Draft
from thermodynamo.files.templates.folders import is_terraform
from thermodynamo.files.templates.reading import TemplateReading
from thermodynamo.files.templates.serverless import has_variables, read_included, read_service
from thermodynamo.files.templates.terraform import plans
from thermodynamo.files.templates.values import Block

KNOWN = (
    "Give CloudFormation or SAM (with Resources), serverless.yml, Terraform or the output of "
    "`terraform show -json`, CreateTable or DescribeTable JSON (with KeySchema), or a NoSQL "
    "Workbench model."
)


def read_drafts(path: Path, reading: TemplateReading) -> list[Draft] | str:
    """The file's tables or, if it is no template, a sentence that says so."""
    if path.is_dir() or is_terraform(path):
        # Its parser loads slowly.
        from thermodynamo.files.templates.terraform.source import read_folder

        return read_folder(path, reading)
    if programs.is_program(path):
        raise programs.cannot_run(path, reading.text_of(path))
    document = documents.load(path, reading)
    listed = document if isinstance(document, list) else [document]
    if listed and all(isinstance(each, Block) and api_json.is_table(each) for each in listed):
        return [api_json.read_request(each) for each in listed]
    if isinstance(document, Block):
        if "DataModel" in document:
            return api_json.read_model(document)
        if "Resources" in document:
            return (read_included if has_variables(document) else read_stack)(document, reading)
        if document.keys() & {"terraform_version", "format_version"}:
            return plans.read_plan(document, reading)
        if document.keys() & {"service", "provider", "resources"}:
            return read_service(document, reading)
    return "The file is empty." if document is None else "This is not a template that is known."
