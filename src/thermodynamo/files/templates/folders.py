"""The files in a folder that may declare tables."""

import re
from pathlib import Path

from thermodynamo.files.mistakes import read_at_most, unreadable
from thermodynamo.files.templates.reading import TOTAL_BYTES

_SUFFIXES = (".json", ".yaml", ".yml", ".template", ".tfstate")
_CDK_OUTPUTS = ("cdk.out", ".amplify/artifacts/cdk.out")
_TABLE_WORDS = re.compile(
    rb"AWS::DynamoDB::|AmplifyDynamoDBTable|AWS::Serverless::(SimpleTable|Application)"
    rb'|AWS::CloudFormation::Stack\b|AWS::ApplicationAutoScaling::|KeySchema|"DataModel"'
)
_TERRAFORM_OUTPUT = b'"terraform_version"'


def is_terraform(path: Path) -> bool:
    return path.name.lower().endswith((".tf", ".tfvars", ".tf.json"))


def templates_in(folder: Path) -> list[Path]:
    """The templates in a folder. Terraform's are read together, so the folder stands for them."""
    try:
        if stacks := _cdk_stacks(folder):
            return stacks
        files = sorted(each for each in folder.iterdir() if each.is_file())
        has_source = any(map(is_terraform, files))
        found = [each for each in files if _may_declare(each, has_source)]
        outputs = [stack for name in _CDK_OUTPUTS for stack in _cdk_stacks(folder / name)]
    except OSError as error:
        raise unreadable(error.filename, error) from None
    return [folder] * has_source + found + outputs


def _cdk_stacks(folder: Path) -> list[Path]:
    """The templates in CDK's output, where each stage has a folder. Its other files repeat them."""
    if not (folder / "manifest.json").is_file():
        return []
    stages = [each for each in sorted(folder.glob("assembly-*")) if not each.is_symlink()]
    own = sorted(folder.glob("*.template.json"))
    return own + [stack for stage in stages for stack in _cdk_stacks(stage)]


def _may_declare(path: Path, has_terraform_source: bool) -> bool:
    """Whether a file mentions tables. Others are not parsed, so their mistakes do no harm."""
    if path.suffix.lower() not in _SUFFIXES or path.name.startswith(".") or is_terraform(path):
        return False
    if path.stem.lower() == "serverless":
        return True
    data = read_at_most(path, TOTAL_BYTES)
    if _TERRAFORM_OUTPUT in data:
        return not has_terraform_source  # A plan or a state repeats its source's tables.
    return bool(_TABLE_WORDS.search(data))
