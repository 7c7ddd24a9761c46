"""Writes to the standard streams, so that text from users' files stays text."""

import errno
import os
import sys
import unicodedata
from dataclasses import dataclass
from typing import TextIO

from omp_lsp.model.patterns import lazy

# Controls, line separators, bidirectional controls and bytes that are not UTF-8. GitHub's runner
# takes `##[` for a command wherever it stands in a line of a log.
_UNSAFE = lazy(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|(?<=##)\["
)
_SGR = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34"}
_SGR |= {"cyan": "36", "error": "1;31", "warning": "1;33", "info": "1;36", "hint": "1;32"}


class OutputError(Exception):
    """Standard output took only part of the report, though its reader is still there."""


def _escape(character: str) -> str:
    point = ord(character)
    if 0xDC80 <= point <= 0xDCFF:
        point -= 0xDC00
    return f"\\x{point:02x}" if point <= 0xFF else f"\\u{point:04x}"


def printable(text: str) -> str:
    """One line that can only be read: nothing in it steers a terminal or a CI log."""
    return _UNSAFE.sub(lambda found: _escape(found[0]), text)


def glyphs(text: str, encoding: str) -> list[str]:
    """What each character is shown as, by `printable` and then by a stream in this encoding."""
    shown = [c.encode(encoding, "backslashreplace").decode(encoding) for c in text]
    for found in _UNSAFE.finditer(text):
        shown[found.start()] = _escape(found[0])
    return shown


def width(text: str) -> int:
    """The cells that printable text takes on a terminal."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def shares_output() -> bool:
    """Whether one reader gets both streams, and would see a message twice."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError):
        return False


@dataclass(frozen=True, slots=True)
class Style:
    """What a stream can show."""

    color: bool = False
    encoding: str = "utf-8"
    columns: int | None = None
    """None for a file or a pipe, where a message stays on one line for grep."""

    @classmethod
    def of(cls, stream: TextIO | None, color: str) -> "Style":
        capable = is_terminal(stream) and os.environ.get("TERM") != "dumb"
        colored = color == "always" or (
            color == "auto" and capable and not os.environ.get("NO_COLOR")
        )
        columns = os.get_terminal_size(stream.fileno()).columns if stream and capable else 0
        return cls(colored, _encoding(stream), columns or None)

    def paint(self, text: str, look: str) -> str:
        return f"\x1b[{_SGR[look]}m{text}\x1b[0m" if self.color and text and look else text

    def plain(self, text: str) -> str:
        """`printable`, as the stream will show it, so that its width can be measured."""
        return printable(text).encode(self.encoding, "backslashreplace").decode(self.encoding)


def _encoding(stream: TextIO | None) -> str:
    return getattr(stream, "encoding", None) or "utf-8"


def out(content: str | bytes) -> None:
    """A reader that has seen enough, as `head` has, is no error."""
    try:
        _write(sys.stdout, content)
    except OSError as error:
        if error.errno != errno.EPIPE:
            raise OutputError(error.strerror) from error


def err(text: str) -> None:
    try:
        _write(sys.stderr, text)
    except OSError:
        return  # There is nowhere left to say so.


def say(message: str) -> None:
    """One line on standard error."""
    err(printable(message) + "\n")


def _write(stream: TextIO | None, content: str | bytes) -> None:
    if stream is None:
        return
    encoding = _encoding(stream)
    data = content.encode(encoding, "backslashreplace") if isinstance(content, str) else content
    try:
        stream.flush()
        if hasattr(stream, "buffer"):
            rest = memoryview(data)
            while rest:  # Under `python -u` one write can take a part.
                rest = rest[stream.buffer.write(rest) or 0 :]
        else:
            stream.write(data.decode(encoding, "surrogateescape"))
        stream.flush()
    except OSError:
        # Python flushes again as it exits, and would complain then.
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), stream.fileno())
        raise
