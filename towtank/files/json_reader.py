"""Parses JSON into the same plain data as YAML. A YAML parser is ten times slower, and rejects some JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from towtank.errors import InputError
from towtank.files.limits import MAX_DEPTH, MIB, TOO_DEEP
from towtank.files.yaml_reader import Parsed

CUT_SHORT = "the file seems to be cut short"

_AHEAD = 4 * MIB
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LAST_WORD = re.compile(r"[\w.+\\-]{1,6}\Z")
_START = re.compile(r'\s*(\[\s*)?\{\s*"')
# A token may end with the text, which is then cut short.
_TOKEN = re.compile(
    r"""(?: " [^"\\\t\n]* (?: \\["\\/bfnrtu] [^"\\\t\n]* )* (?: " | \\?$ )
          | (?: -?(?:0|[1-9]\d*) (?:\.\d+)? (?:[eE][-+]?\d+)? | true | false | null ) (?= [\s,\]}] )
          | , (?! \s* [\]}] )
          | [\s\[\]{}:]+
          | [\w.+-]+ $
        ){1,100} | (?P<only_yaml> . )""",
    re.VERBOSE,
)


def is_json(text: str) -> bool:
    """A comment, a trailing comma or an unquoted word makes it YAML. In a long dump, the start decides."""
    if not _START.match(text):
        return False
    odd = next((token for token in _TOKEN.finditer(text, 0, 4 * MIB) if token["only_yaml"]), None)
    # YAML has a marker between its documents, so a fault after a second one without that is a fault in JSON.
    return odd is None or "}\n{" in text[: odd.start()]


class JsonReader:
    """Reads any number of documents, as `kubectl ... >> file` leaves them."""

    def __init__(self, text: str, name: str, unquoted: Callable[[str], str] = str, *, strict: bool = False) -> None:
        self._strict = strict
        self._text, self._name = text, name
        self._at = self._counted = 0
        self._line = 1
        self._decoder = json.JSONDecoder(
            parse_int=unquoted, parse_float=unquoted, parse_constant=unquoted, object_pairs_hook=self._mapping
        )

    def parse(self, *, split_items: bool) -> Iterator[Parsed]:
        """With `split_items`, a List's items come one by one, and then the List without them."""
        index = 0
        while self._peek():
            line = self._line_here()
            if split_items and self._peek() == "{":
                pairs: list[tuple[str, Any]] = []
                for _ in self._members("}"):
                    if self._peek() != '"':
                        raise self._invalid("expecting a key in double quotes")
                    key = self._value(1)
                    self._expect(":")
                    if key == "items" and self._peek() == "[":
                        for place in self._members("]"):
                            yield Parsed(line=self._line_here(), data=self._value(3), document=index, item=place)
                        pairs.append((key, []))
                    else:
                        pairs.append((key, self._value(2)))
                yield Parsed(self._mapping(pairs), index, None, line)
            else:
                yield Parsed(self._value(1), index, None, line)
            index += 1

    def _members(self, closing: str) -> Iterator[int]:
        self._at += 1
        place = 0
        while self._peek() != closing:
            if place:
                self._expect(",")
                self._peek()
            yield place
            place += 1
        self._at += 1

    def _value(self, depth: int) -> Any:
        self._peek()
        try:
            value, end = self._decoder.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            self._at = error.pos
            raise self._invalid(error.msg.lower().removesuffix(" at")) from None
        except RecursionError:
            raise self._error(TOO_DEEP) from None
        level = [value] if isinstance(value, dict | list) else []
        while level:
            if depth > MAX_DEPTH:
                raise self._error(TOO_DEEP)
            level = [
                child
                for parent in level
                for child in (parent.values() if type(parent) is dict else parent)
                if type(child) is dict or type(child) is list
            ]
            depth += 1
        if _SURROGATE.search(self._text, self._at, end):
            # Half of a surrogate pair is not a character, and could not be written out again.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        self._at = end
        return value

    def _mapping(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        data = dict(pairs)
        if len(data) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            for key, value in pairs:
                if data[key] != value or (self._strict and counts[key] > 1):
                    raise self._error(f"{key[:80]}: this key is repeated, here or further down; keep one")
        return data

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        assert space is not None
        self._at = space.end()
        return self._text[self._at : self._at + 1]

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._invalid(f"expecting '{mark}'")
        self._at += 1

    def _line_here(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _invalid(self, problem: str) -> InputError:
        cut = not self._text[self._at : self._at + 200].strip() or problem.startswith("unterminated")
        # The cut may also fall within a word, such as `true`.
        cut = cut or bool(_LAST_WORD.match(self._text, self._at))
        hint = CUT_SHORT if cut else "check the commas, brackets and quotes here"
        return self._error(f"not valid JSON: {problem}; {hint}")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._name}:{self._line_here()}: {problem}")


class JsonStream(JsonReader):
    """Holds only a stretch of the text, which always reaches further than any object that an API server stores."""

    def __init__(self, start: str, name: str, rest: Iterator[str]) -> None:
        super().__init__(start, name)
        self._rest: Iterator[str] | None = rest

    def _peek(self) -> str:
        mark = super()._peek()
        while self._rest and len(self._text) - self._at < _AHEAD:
            self._read_on(2 * _AHEAD)
            mark = super()._peek()
        return mark

    def _value(self, depth: int) -> Any:
        self._peek()
        line = self._line_here()
        while True:
            start = self._at
            try:
                return super()._value(depth)
            except InputError:
                if not (self._rest and self._is_at_end()):
                    raise
            # The value is longer than the stretch.
            self._at, self._counted, self._line = start, start, line
            self._read_on(2 * len(self._text))

    def _is_at_end(self) -> bool:
        return self._text.find("\n", self._at, len(self._text) - 1) < 0

    def _read_on(self, length: int) -> None:
        self._line_here()
        pieces = [self._text[self._at :]]
        while self._rest and sum(map(len, pieces)) < length:
            if (piece := next(self._rest, None)) is None:
                self._rest = None
            else:
                pieces.append(piece)
        self._text, self._at, self._counted = "".join(pieces), 0, 0
