"""Rates and keys, as findings spell them."""

import json

from thermodynamo.items.values import Item

_KEY_CHARACTERS = 60


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):.3g}"


def counted(value: float, noun: str) -> str:
    return f"{rate(value)} {noun}{'s' * (rate(value) != '1')}"


def key_value(value: dict[str, str]) -> str:
    ((kind, content),) = value.items()
    if kind == "S":
        return json.dumps(content, ensure_ascii=False)
    return content if kind == "N" else f"base64:{content}"


def spelled_key(key: Item) -> str:
    return " and ".join(f"{_short(name)} {_short(key_value(v))}" for name, v in key.items())


def _short(text: str) -> str:
    return text[:_KEY_CHARACTERS] + "…" * (len(text) > _KEY_CHARACTERS)
