"""Keys, as findings spell them."""

import json

from thermodynamo.items.values import Item

_KEY_CHARACTERS = 60


def key_value(value: dict[str, str]) -> str:
    ((kind, content),) = value.items()
    if kind == "S":
        return json.dumps(content, ensure_ascii=False)
    return content if kind == "N" else f"base64:{content}"


def spelled_key(key: Item) -> str:
    return " and ".join(f"{_short(name)} {_short(key_value(v))}" for name, v in key.items())


def _short(text: str) -> str:
    return text[:_KEY_CHARACTERS] + "…" * (len(text) > _KEY_CHARACTERS)
