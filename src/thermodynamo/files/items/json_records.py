"""The records in a JSON file of any size: one after another, in a list, or in pages of a Scan."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.mistakes import quoted
from thermodynamo.files.text_file import MAX_RECORD_CHARACTERS, NOT_TEXT, NOT_UTF8, TextFile

_PAGE_MEMBERS = {
    "Items",
    "Count",
    "ScannedCount",
    "LastEvaluatedKey",
    "NextToken",
    "ConsumedCapacity",
    "ResponseMetadata",
    "$metadata",
}
_PAGE_START = re.compile(rf'\{{\s*"({"|".join(map(re.escape, _PAGE_MEMBERS))})"')
_TOKEN = re.compile(r"[^ \t\r\n]")
_AHEAD_CHARACTERS = 256 * 1024
_HALF_CHARACTER = r"A \u escape here is half of a character, as when an emoji is cut in two."
_LONGEST_TOKEN = 16  # An error this near the end of what has been read may be only that end.


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in members).items():
        if count > 1:
            raise ValueError(f"{quoted(name)} is given twice in one object. Keep one.")
    return dict(members)


# A number is kept as the bytes that spell it, so it is neither rounded nor taken for a string.
_NUMBERS: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str.encode)
_QUICK = json.JSONDecoder(**_NUMBERS)
CAREFUL = json.JSONDecoder(**_NUMBERS, object_pairs_hook=_without_repeats)
_encode = msgspec.json.Encoder().encode


def read_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Yields each record with the number of the line on which it starts."""
    cursor = _Cursor(file)
    while mark := cursor.peek():
        if mark == "[":
            for _ in cursor.members("]"):
                yield from _records(cursor)
        else:
            yield from _records(cursor)


def _records(cursor: "_Cursor") -> Iterator[tuple[int, Any]]:
    line = cursor.line()
    if not cursor.at_page():
        yield line, cursor.value()
        return
    for _ in cursor.members("}"):
        name = cursor.value()
        if not isinstance(name, str) or name not in _PAGE_MEMBERS:
            raise cursor.mistake(f"A Scan's output has no member {quoted(str(name))}.")
        cursor.take(":")
        if cursor.peek() == "[" and name == "Items":
            for _ in cursor.members("]"):
                yield cursor.line(), cursor.value()
        elif name == "Items":
            raise cursor.mistake("Items must be a list.")
        else:
            cursor.value()


class _Cursor:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._text = ""
        self._at = self._counted = 0
        self._line = 1
        self._ended = False

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def mistake(self, cause: str) -> ThermodynamoError:
        bad_text = NOT_TEXT.search(self._text, self._at, self._at + _LONGEST_TOKEN)
        return self._file.mistake(self.line(), NOT_UTF8 if bad_text else cause)

    def _next(self) -> str:
        text = self._text[self._at : self._at + _LONGEST_TOKEN]
        return repr(text.splitlines()[0] or text[0]) if text else "the end of the file"

    def _read_more(self) -> None:
        self.line()
        rest = self._text[self._at :]
        piece = self._file.read(max(_AHEAD_CHARACTERS, len(rest)))
        self._text, self._at, self._counted, self._ended = rest + piece, 0, 0, not piece

    def peek(self) -> str:
        """Moves past white space to the next character, which is empty at the end."""
        while True:
            token = _TOKEN.search(self._text, self._at)
            self._at = token.start() if token else len(self._text)
            if self._ended or len(self._text) - self._at >= _AHEAD_CHARACTERS:
                return token[0] if token else ""
            self._read_more()

    def take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            expected = " or ".join(map(repr, marks))
            raise self.mistake(f"This is not valid JSON: Expecting {expected} at {self._next()}.")
        self._at += 1
        return mark

    def members(self, closing: str) -> Iterator[None]:
        """Enters a list or an object, and stops at each member, for the caller to take it."""
        self._at += 1
        if self.peek() == closing:
            self._at += 1
            return
        yield
        while self.take("," + closing) == ",":
            self.peek()
            yield

    def at_page(self) -> bool:
        """Whether the next object is a page of Scan output, not an item that has `Items`."""
        if not _PAGE_START.match(self._text, self._at):
            return False
        try:
            whole = _QUICK.raw_decode(self._text, self._at)[0]
        except (ValueError, RecursionError):
            return self._text.find('"Items"', self._at) >= 0
        return isinstance(whole.get("Items"), list) and whole.keys() <= _PAGE_MEMBERS

    def value(self) -> Any:
        while True:
            text, start = self._text, self._at
            try:
                value, end = _QUICK.raw_decode(text, start)
                # A repeated name loses a colon, and counting those is far quicker than looking.
                if _encode(value).count(b":") != text.count(":", start, end):
                    CAREFUL.raw_decode(text, start)
            except json.JSONDecodeError as error:
                self._read_past(error)
            except UnicodeError:
                is_text = not NOT_TEXT.search(text, start, end)
                raise self.mistake(_HALF_CHARACTER if is_text else NOT_UTF8) from None
            except ValueError as error:
                raise self.mistake(str(error)) from None
            except RecursionError:
                raise self.mistake("This is nested too deeply to be an item.") from None
            else:
                self._at = end
                return value

    def _read_past(self, error: json.JSONDecodeError) -> None:
        cut = error.pos > len(self._text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
        if self._ended or not cut:
            start = self.line()
            self._at = error.pos
            problem = error.msg.removesuffix(" at").removesuffix(" starting")
            where = f", in the item that starts on line {start}" if self.line() > start else ""
            raise self.mistake(
                f"This is not valid JSON: {problem} at {self._next()}{where}."
            ) from None
        if len(self._text) - self._at > MAX_RECORD_CHARACTERS:
            raise self.mistake(
                "This is over 16MB, too much for one item. Give a list of items, one item a line, "
                "or a Scan's output."
            ) from None
        self._read_more()
