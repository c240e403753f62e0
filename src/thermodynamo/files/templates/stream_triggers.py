"""Notes the Lambda functions that a template puts on a table's stream, since none is run."""

import re
from collections.abc import Callable
from typing import Any

from thermodynamo.files.mistakes import quoted
from thermodynamo.files.templates.reading import TemplateReading

# A stream's ARN is known only once deployed, so it is recognized by how it is referred to.
_TABLE_STREAM = re.compile(r"stream[_-]?arn|dynamodb", re.IGNORECASE)


def note_trigger(name: str, source: Any, reading: TemplateReading) -> None:
    """Adds a note if `source`, which says where a function's events come from, is a table."""
    reading.spend(source)
    if _TABLE_STREAM.search(repr(source)):
        reading.notes.append(
            f"The stream trigger {quoted(name)} is left out. To have its function called, give "
            "`serve --trigger TABLE=URL`, or use `on_stream` in a test."
        )


def note_resource(name: str, resource: Any, reading: TemplateReading) -> None:
    """Notes a CloudFormation event source mapping, or a SAM function's DynamoDB events."""
    kind, properties = resource.get("Type"), _mapping(resource.get("Properties"))
    if kind == "AWS::Lambda::EventSourceMapping":
        note_trigger(name, properties.get("EventSourceArn"), reading)
    elif kind == "AWS::Serverless::Function":
        for event, given in _mapping(properties.get("Events")).items():
            note_trigger(f"{name}.{event}", _mapping(given).get("Type"), reading)


def note_functions(functions: Any, resolve: Callable[[Any], Any], reading: TemplateReading) -> None:
    """Notes the `stream` events of serverless.yml's functions. Only what leads to them is read."""

    def opened(value: Any) -> Any:
        reading.spend()
        return resolve(value) if isinstance(value, str) else value

    functions = opened(functions)
    for part in functions if isinstance(functions, list) else [functions]:
        for name, function in _mapping(opened(part)).items():
            events = opened(_mapping(opened(function)).get("events"))
            for event in events if isinstance(events, list) else ():
                stream = _mapping(opened(event)).get("stream")
                note_trigger(name, _mapping(stream).get("type", stream), reading)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
