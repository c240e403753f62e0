"""The type of a JSON object that is built or read member by member."""

from typing import Any

Json = dict[str, Any]
