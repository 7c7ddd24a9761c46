"""Edits applied to bytes, and the edits between two versions of a file."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from omp_lsp.model import Edit
from omp_lsp.model.patterns import lazy
from omp_lsp.source.text import BOM, Text, decode, encode

Change = tuple[int, int, bytes]
"""The bytes that replace those from one offset to another."""

_LINE = lazy(rb"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
# No piece ends inside a CRLF or a UTF-8 character, since editors cannot address such places.
_PIECE = lazy(rb"\r\n|[\w\x80-\xff]+|.", re.DOTALL)
_MOST_PIECES_TO_COMPARE = 2000


def apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Raises ValueError if two overlap. Insertions at one point keep their order."""
    text = Text(data)
    return splice(data, ((*text.offsets(edit.span), encode(edit.text)) for edit in edits))


def splice(data: bytes, changes: Iterable[Change]) -> bytes:
    pieces = []
    done = 0
    for start, end, replacement in sorted(dict.fromkeys(changes), key=lambda each: each[:2]):
        if start < done or end < start:
            raise ValueError(f"edits overlap on line {Text(data).position(start)[0]}")
        pieces += [data[done:start], replacement]
        done = end
    return b"".join([*pieces, data[done:]])


def as_edits(text: Text, path: Path, changes: Iterable[Change]) -> tuple[Edit, ...]:
    return tuple(Edit(text.span(path, start, end), decode(new)) for start, end, new in changes)


def diff_edits(path: Path, old: bytes, new: bytes) -> tuple[Edit, ...]:
    """Small edits that turn `old` into `new`."""
    # Editors hide a byte order mark, so no edit may take it along with the first word.
    mark = len(BOM) if old.startswith(BOM) and new.startswith(BOM) else 0
    changes: list[Change] = []
    for start, end, lines in _differences(_LINE.findall(old, mark), _LINE.findall(new, mark), mark):
        before, after = _PIECE.findall(old[start:end]), _PIECE.findall(lines)
        if len(before) + len(after) > _MOST_PIECES_TO_COMPARE:
            changes.append((start, end, lines))
        else:
            changes += _differences(before, after, start)
    return as_edits(Text(old), path, changes)


def _differences(old: list[bytes], new: list[bytes], base: int) -> Iterator[Change]:
    offsets = list(accumulate(map(len, old), initial=base))
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for tag, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield offsets[head + first], offsets[head + last], b"".join(new[new_first:new_last])


def shared_ends(old: list[bytes], new: list[bytes]) -> tuple[int, int]:
    """How many items two lists start with alike, and how many of the rest they end with alike."""
    head = _common(old, new)
    return head, _common(old[head:][::-1], new[head:][::-1])


def _common(old: list[bytes], new: list[bytes]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
