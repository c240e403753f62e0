"""Requests are declared as typed shapes, with the constraints of AWS's service model.

msgspec decodes and checks a good request in one step. Only a bad one is walked, in `validation`, to
word the error as AWS does. Members are declared in the order in which AWS reports them.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from thermodynamo.api import validation
from thermodynamo.items.errors import SerializationException

Response = dict[str, Any]


class Shape(Struct, kw_only=True, rename="pascal", omit_defaults=True):
    """Subclasses repeat `kw_only=True`, which msgspec does not inherit."""

    first_violation_only: ClassVar[bool] = False
    absent: ClassVar[None] = None  # Stands in for a member that only other shapes have.

    @classmethod
    def check_members(cls, request: object, body: bytes) -> None:
        """For a shape that words some faults of a bad request in its own way."""


S = TypeVar("S", bound=Shape)

# AWS has reworded the violations of some members: it names them as the API does, without the value.
REWORDED = Meta(extra={validation.REWORDED: True})
# Of others it gives neither the name nor the value.
UNNAMED = Meta(extra={validation.UNNAMED: True})
# Streams name the member, and never show the value.
VALUELESS = Meta(extra={validation.VALUELESS: True})

_NAME = "[a-zA-Z0-9_.-]{3,255}"
_TABLE_ARN = f"arn:[a-z-]{{1,32}}:dynamodb:[a-z0-9-]{{1,32}}:[0-9]{{12}}:table/{_NAME}"
_NAME_OR_ARN = rf"\A(?:{_NAME}|{_TABLE_ARN})\Z"
TableName = Annotated[str, Meta(pattern=_NAME_OR_ARN, extra={validation.TABLE_NAME: True})]
# Observed: the calls that manage a table count its name in UTF-16 units, and list every violation.
ManagedTableName = Annotated[
    str, Meta(pattern=_NAME_OR_ARN, extra={validation.TABLE_NAME: True, validation.IN_UTF16: True})
]
Name = Annotated[str, Meta(min_length=3, max_length=255, pattern=r"\A[a-zA-Z0-9_.-]+\Z")]

Attributes = dict[str, Any]  # Checked by `items.values`, which also measures them.
AttributeNames = Annotated[list[str], Meta(min_length=1), REWORDED]
CapacityDetail = Literal["INDEXES", "TOTAL", "NONE"]
MetricsDetail = Literal["SIZE", "NONE"]
ConditionalOperator = Literal["OR", "AND"]
OnConditionFailure = Literal["ALL_OLD", "NONE"]


@cache
def _decoder(shape: type[Shape]) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(shape).decode


def decode(shape: type[S], body: bytes) -> S:
    try:
        try:
            request: S = _decoder(shape)(body)
        except msgspec.ValidationError:
            untyped = msgspec.json.decode(body)
            shape.check_members(untyped, body)
            validation.mend_or_raise(shape, untyped, shape.first_violation_only)
            request = _decoder(shape)(msgspec.json.encode(untyped))
    except msgspec.ValidationError as error:
        raise SerializationException(str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SerializationException(f"The request is not valid JSON: {error}") from None
    except RecursionError:
        raise SerializationException("The request's JSON is nested too deeply") from None
    return request
