"""Tags on scalable targets."""

from typing import Annotated

from msgspec import Meta, field

from thermodynamo.api.auto_scaling.lookup import Listing, ScalableTarget, selected, target_arn
from thermodynamo.api.shapes import Response, Shape
from thermodynamo.capacity.scaling.target_tracking import Scaler
from thermodynamo.engine.engine import Engine
from thermodynamo.items.errors import (
    ResourceNotFoundException,
    TooManyTagsException,
    ValidationException,
)

_MAX_TAGS = 50  # Documented.


class _Tagged(Shape, kw_only=True):
    resource_arn: Annotated[str, Meta(min_length=1, max_length=1011)] = field(name="ResourceARN")


class TagResource(_Tagged, kw_only=True):
    tags: dict[str, str]


class UntagResource(_Tagged, kw_only=True):
    tag_keys: Annotated[list[str], Meta(max_length=200)]


def list_tags_for_resource(db: Engine, request: _Tagged, now_us: int) -> Response:
    return {"Tags": _by_arn(db, request)[1].tags}


def tag_resource(db: Engine, request: TagResource, now_us: int) -> Response:
    target, scaler = _by_arn(db, request)
    scaler.tags = with_tags(scaler.tags, request.tags)
    target.save(db)
    return {}


def untag_resource(db: Engine, request: UntagResource, now_us: int) -> Response:
    target, scaler = _by_arn(db, request)
    scaler.tags = {key: value for key, value in scaler.tags.items() if key not in request.tag_keys}
    target.save(db)
    return {}


def with_tags(tags: dict[str, str], more: dict[str, str]) -> dict[str, str]:
    """Both together, if a scalable target may have them."""
    for key, value in more.items():
        if not 1 <= len(key) <= 128 or len(value) > 256:
            raise ValidationException(
                "A tag's key has 1 to 128 characters, and its value up to 256"
            )
        if key.lower().startswith("aws:"):
            raise ValidationException("Tag keys that start with aws: are reserved")
    if len(tags | more) > _MAX_TAGS:
        raise TooManyTagsException(f"A scalable target may have at most {_MAX_TAGS} tags")
    return tags | more


def _by_arn(db: Engine, request: _Tagged) -> tuple[ScalableTarget, Scaler]:
    for target, scaler in selected(db, Listing(service_namespace="dynamodb")):
        if target_arn(target, scaler) == request.resource_arn:
            return target, scaler
    raise ResourceNotFoundException(f"No scalable target found for {request.resource_arn}")
