"""Recognizes programs that declare tables, such as CDK's, and says what to give instead."""

import re
from pathlib import Path

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import mistake

_SOURCE = re.compile(r".*\.([cm]?[jt]s|tsx|py|go|java|kt|cs|fs|rb)|pulumi\.ya?ml|cdk(tf)?\.json")
_PROJECT_FILES = ("serverless.*[jt]s", "sst.config.ts", "Pulumi.y*ml", "cdk.json", "cdktf.json")
_DESCRIBE = "the output of `aws dynamodb describe-table --table-name NAME`"
TERRAFORM_JSON = (
    "run `terraform plan -out=tfplan && terraform show -json tfplan > plan.json`, "
    "and give plan.json"
)
SERVERLESS_PRINT = "run `serverless print > printed.yml`, and give printed.yml"
# By a word in the file's name or text. The first that is found counts.
_ADVICE = {
    r"\Aserverless\.|@serverless/": SERVERLESS_PRINT,
    r"pulumi|\Asst\.config": f"deploy it, and give {_DESCRIBE}",
    "cdktf": f"run `cdktf synth`; in the stack's folder, {TERRAFORM_JSON}",
    "@aws-amplify/backend": "run `npx ampx sandbox`, and give .amplify/artifacts/cdk.out",
    r"\Acdk\.json|aws[-_.]?cdk|amazon\.cdk": "run `cdk synth`, and give the folder cdk.out",
}


def is_program(path: Path) -> bool:
    return bool(_SOURCE.fullmatch(path.name.lower()))


def project_file(folder: Path) -> Path | None:
    """The file that marks a folder as a CDK, Pulumi or like project with no output, or None."""
    if (folder / "cdk.out").is_dir():
        return None
    return next((path for pattern in _PROJECT_FILES for path in folder.glob(pattern)), None)


def cannot_run(path: Path, text: str) -> ThermodynamoError:
    words = f"{path.name}\n{text}".lower()
    advice = next(
        (advice for pattern, advice in _ADVICE.items() if re.search(pattern, words)),
        f"give the template that it writes, or {_DESCRIBE}",
    )
    cause = f"This is a program, or part of one, and Thermodynamo runs no code. Instead, {advice}."
    return mistake(path, 1, cause)
