"""The tables that a template declares. No code is run, and no network or environment is read."""

from collections.abc import Callable, Mapping
from pathlib import Path

from thermodynamo.errors import NotFoundError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates import api_json, documents
from thermodynamo.files.templates.cloudformation import read_stack
from thermodynamo.files.templates.drafts import Draft, declare
from thermodynamo.files.templates.reading import TABLES, Reading
from thermodynamo.files.templates.serverless import has_variables, read_included, read_service
from thermodynamo.files.templates.values import Block

_NOTES_IN_ERROR = 5


def read_tables(
    path: Path,
    overrides: Mapping[str, str] = {},
    on_input: Callable[[Path], None] = lambda path: None,
) -> list[DeclaredTable]:
    """At least one, or NotFoundError. `overrides` are values for the template's variables.

    `on_input` gets each file that is read.
    """
    reading = Reading(path, overrides, on_input)
    try:
        drafts = _drafts(path, reading)
    except RecursionError:
        raise reading.place.mistake("Its expressions or references nest too deeply.") from None
    notes = list(dict.fromkeys(reading.notes + reading.gaps))
    notes += [
        f"--var {quoted(name)} matches nothing that {path.name or path} uses for its tables."
        for name in overrides
        if name not in reading.used
    ]
    if not drafts:
        cause = " ".join(["It declares no DynamoDB table.", *notes[:_NOTES_IN_ERROR]])
        raise NotFoundError(str(reading.place.mistake(cause)))
    if len(drafts) > TABLES:
        raise drafts[TABLES].place.mistake(f"A template may declare at most {TABLES:,} tables.")
    tables: dict[str, DeclaredTable] = {}
    for draft in drafts:
        if first := tables.get(draft.name):
            where = f"{first.path}:{first.lines[None]}"
            cause = f"The table at {where} is also called {first.name}."
            raise draft.place.mistake(" ".join([cause, *draft.notes]))
        tables[draft.name] = declare(draft)
        tables[draft.name].gaps += reading.gaps[:_NOTES_IN_ERROR]
    tables[drafts[0].name].notes += notes  # Once is enough for what concerns the whole file.
    return list(tables.values())


def _drafts(path: Path, reading: Reading) -> list[Draft]:
    if path.is_dir() or path.suffix.lower() in (".tf", ".tfvars") or path.name.endswith(".tf.json"):
        from thermodynamo.files.templates.terraform.resources import read_folder

        return read_folder(path, reading)
    document = documents.load(path, reading)
    listed = document if isinstance(document, list) else [document]
    if listed and all(isinstance(each, Block) and api_json.is_table(each) for each in listed):
        return [api_json.read_request(each) for each in listed]
    if isinstance(document, Block):
        if "DataModel" in document:
            return api_json.read_model(document)
        if "Resources" in document:
            return (read_included if has_variables(document) else read_stack)(document, reading)
        if document.keys() & {"service", "provider", "resources"}:
            return read_service(document, reading)
    raise reading.place.mistake(
        f"{'The file is empty' if document is None else 'This is not a template that is known'}. "
        "Give CloudFormation or SAM (with Resources), serverless.yml, Terraform, CreateTable or "
        "DescribeTable JSON (with KeySchema), or a NoSQL Workbench model."
    )
