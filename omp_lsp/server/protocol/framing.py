"""Cuts the client's bytes into messages. After a broken header it finds the next good one.

pygls's reader takes a body with no length, and the header that follows it, for one endless line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from omp_lsp.model.patterns import lazy

LONGEST_HEADER = 8 << 10
LONGEST_BODY = 1 << 30
_HEADER_END = lazy(rb"\r?\n\r?\n")
_FIELD = lazy(rb"([\w-]+):[ \t]*(.*?)[ \t\r]*")
_CHARSET = lazy(rb'charset\s*=\s*"?([\w-]+)', re.IGNORECASE)
# JSON holds no raw line end inside a string, so the text of a document cannot match this.
_NEXT_HEADER = lazy(rb"content-length:[ \t]*\d+[ \t]*\r?\n", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class BrokenFrame:
    cause: str


class FrameReader:
    def __init__(self) -> None:
        self._data = bytearray()
        self._length: int | None = None
        """Of the body that is awaited; None between messages."""
        self._lost = False
        """The bytes in hand follow a broken header, and mean nothing up to the next header."""

    def feed(self, data: bytes) -> Iterator[bytes | BrokenFrame]:
        """The bodies that these bytes complete."""
        self._data += data
        while not self._lost or self._skip_to_header():
            if self._length is None:
                try:
                    self._length = self._take_header()
                except ValueError as error:
                    self._lost = True
                    yield BrokenFrame(str(error))
                    continue
            if self._length is None or len(self._data) < self._length:
                return
            body, self._length = self._take(self._length), None
            yield body

    def _take(self, count: int) -> bytes:
        taken = bytes(self._data[:count])
        del self._data[:count]
        return taken

    def _skip_to_header(self) -> bool:
        found = _NEXT_HEADER.search(self._data)
        del self._data[: found.start() if found else -LONGEST_HEADER]
        self._lost = found is None
        return not self._lost

    def _take_header(self) -> int | None:
        """The body's length, or None while the header is incomplete. Raises `ValueError`."""
        self._take(len(self._data) - len(self._data.lstrip(b"\r\n")))
        end = _HEADER_END.search(self._data, 0, LONGEST_HEADER)
        head = bytes(self._data[: end.start() if end else LONGEST_HEADER])
        if head[:1] in (b"{", b"[") or (end is None and len(head) == LONGEST_HEADER):
            self._take(1)
            raise ValueError("it has no `Content-Length` header")
        if end is None:
            return None
        fields = [_FIELD.fullmatch(line) for line in head.split(b"\n")]
        named = {field[1].lower(): field[2] for field in fields if field}
        length = named.get(b"content-length")
        if length is None:
            # A good header may be glued to the end of a body that was longer than it said.
            self._take(1)
            raise ValueError("it has no `Content-Length` header")
        self._take(end.end())
        if not length.isdigit() or len(length) > 10 or int(length) > LONGEST_BODY:
            raise ValueError(f"its `Content-Length` is no number up to {LONGEST_BODY}")
        charset = _CHARSET.search(named.get(b"content-type", b""))
        if charset and charset[1].lower() not in (b"utf-8", b"utf8"):
            raise ValueError("its `charset` is not `utf-8`")
        return int(length)
