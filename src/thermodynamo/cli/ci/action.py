"""The GitHub Action's last step. Its inputs come in the environment, and no shell reads them."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from thermodynamo.cli.ci import background
from thermodynamo.cli.ci.serve_options import given_options
from thermodynamo.cli.predict.workflows import escaped, inert
from thermodynamo.errors import ThermodynamoError
from thermodynamo.json_types import Json

_BAD_INPUT = 2
_ENDPOINT_VARIABLES = (
    "AWS_ENDPOINT_URL_DYNAMODB",
    "AWS_ENDPOINT_URL_DYNAMODB_STREAMS",
    "THERMODYNAMO_ENDPOINT",
)


def _serve(arguments: list[str]) -> int:
    options = given_options(arguments)
    if not (options["data"] or options["store"]):
        arguments = ["--in-memory", *arguments]
    url = background.start(arguments, _servers("recording" if options["record"] else "other"))
    _append("GITHUB_OUTPUT", [f"endpoint={url}"])
    _append("GITHUB_ENV", [f"{name}={url}" for name in _ENDPOINT_VARIABLES])
    print(f"Thermodynamo is serving {url}")
    return 0


def _stop(arguments: list[str]) -> int:
    if arguments:
        raise ThermodynamoError("stop takes no args.")
    _show(background.stop_all(_servers("recording")) + background.stop_all(_servers("other")))
    return 0


def _check(arguments: list[str]) -> int:
    from thermodynamo.cli.predict.check_view import annotations

    status, result = _run("check", arguments)
    print(*annotations(result), sep="\n")
    return status


def _profile(arguments: list[str]) -> int:
    from thermodynamo.cli.predict.pull_request import annotations, markdown

    _show(background.stop_all(_servers("recording")))  # Only then is a recording whole.
    status, result = _run("profile", arguments)
    print(*annotations(result), sep="\n")
    _append("GITHUB_STEP_SUMMARY", markdown(result))
    return status


def _run(command: str, arguments: list[str]) -> tuple[int, Json]:
    """A command's exit status and its JSON."""
    done = subprocess.run([*background.COMMAND, command, "--json", *arguments], capture_output=True)
    try:
        return done.returncode, json.loads(done.stdout)
    except ValueError:
        problem = (done.stderr or done.stdout).decode(errors="replace")
        raise ThermodynamoError(problem.strip().removeprefix("Error: ")) from None


def _servers(kind: str) -> Path:
    return Path(os.environ["RUNNER_TEMP"], "thermodynamo-servers", kind)


def _append(variable: str, lines: Iterable[str]) -> None:
    """Adds to the file that the runner names in this variable."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def _show(logs: list[str]) -> None:
    for line in "\n".join(logs).splitlines():
        print(inert(line))


_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "serve": _serve,
    "stop": _stop,
    "check": _check,
    "profile": _profile,
}


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ThermodynamoError(f"Cannot split args into words: {error}.") from None


def main() -> int:
    command = os.environ["INPUT_COMMAND"].strip()
    try:
        if command not in _COMMANDS:
            raise ThermodynamoError(f"command is one of {', '.join(_COMMANDS)}, not {command!r}.")
        return _COMMANDS[command](_words(os.environ["INPUT_ARGS"]))
    except ThermodynamoError as error:
        print(f"::error::{'%0A'.join(map(escaped, str(error).splitlines()))}")
        return _BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
