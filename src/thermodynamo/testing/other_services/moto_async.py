"""Hands aiobotocore's requests to moto, which only understands botocore's."""

from inspect import isawaitable
from io import BytesIO
from typing import Any, Self

from aiobotocore.awsrequest import AioAWSResponse

from thermodynamo.testing.other_services import moto_bridge


class _Body:
    """The parts of an aiohttp response, and of its `content` stream, that aiobotocore uses."""

    def __init__(self, url: str, data: bytes) -> None:
        self.url = url
        self.content = self
        self._data = BytesIO(data)
        self._size = len(data)

    async def read(self, size: int = -1) -> bytes:
        return self._data.read(size)

    def at_eof(self) -> bool:
        return self._data.tell() == self._size

    def close(self) -> None:
        self._data.seek(self._size)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def answer(service_name: str, request: Any) -> Any:
    """moto's response to an aiobotocore request, or None if moto passes the request through."""
    if hasattr(request.body, "read"):
        data = request.body.read()
        request.body = await data if isawaitable(data) else data
    response = moto_bridge.answer(service_name, request)
    if response is None:
        return None
    headers = {name.lower(): str(value) for name, value in response.headers.items()}
    body = _Body(request.url, response.content)
    return AioAWSResponse(request.url, response.status_code, headers, body)
