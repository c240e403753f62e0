"""A folder of Terraform's source, evaluated as far as is possible without Terraform."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from thermodynamo.files.templates import documents
from thermodynamo.files.templates.drafts import Draft
from thermodynamo.files.templates.programs import TERRAFORM_JSON
from thermodynamo.files.templates.reading import TemplateReading
from thermodynamo.files.templates.terraform.hcl_expressions import Scope
from thermodynamo.files.templates.terraform.hcl_syntax import parse
from thermodynamo.files.templates.terraform.modules import Folders, Module
from thermodynamo.files.templates.terraform.resources import read_resources
from thermodynamo.files.templates.values import Block, Unknown


def read_folder(path: Path, reading: TemplateReading) -> list[Draft]:
    """The tables in a folder, or in a file's folder. If the file is .tfvars, its values apply."""
    reading.advice = f"To have Terraform work out every value, {TERRAFORM_JSON}."
    if not path.is_dir():
        reading.text_of(path)  # Its siblings must not hide that it isn't there.
    folder = path if path.is_dir() else path.parent
    module = Module(Folders(folder, reading), folder, _inputs(folder, path, reading))
    return read_resources(list(module.resources()), module.region(), reading)


def _inputs(folder: Path, given: Path, reading: TemplateReading) -> dict[str, Callable[[], Any]]:
    paths = [folder / "terraform.tfvars", folder / "terraform.tfvars.json"]
    paths += sorted([*folder.glob("*.auto.tfvars"), *folder.glob("*.auto.tfvars.json")])
    paths += [given] if given.suffix == ".tfvars" else []
    scope = Scope(reading, lambda steps: (Unknown("a .tfvars file can't refer to anything"), []))
    inputs: dict[str, Callable[[], Any]] = {}
    for path in filter(Path.is_file, paths):
        if path.suffix == ".tfvars":
            attributes = parse(path, reading.text_of(path)).attributes
            inputs |= {name: partial(scope.value, tree) for name, (tree, _) in attributes.items()}
        elif isinstance(
            values := documents.from_json(path, reading.text_of(path), typed=True), Block
        ):
            inputs |= {name: partial(values.get, name) for name in values}
    return inputs
