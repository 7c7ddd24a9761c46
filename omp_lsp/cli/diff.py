"""Fixes as a unified diff that `git apply` and `patch -p1` take byte for byte."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model.patterns import lazy
from omp_lsp.source.text import decode

# To both tools only a line feed ends a line.
_LINE = lazy(rb"[^\n]*\n|[^\n]+")
_NEEDS_QUOTES = lazy(rb'["\\\x00-\x1f\x7f-\xff]')
_LOOKS = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


def patch(texts: Mapping[Path, bytes], places: Places) -> bytes:
    return b"".join(
        line
        for path, new in sorted(texts.items())
        for line in _file(os.fsencode(places.name(path)), places.text(path).data, new)
    )


def _file(name: bytes, old: bytes, new: bytes) -> Iterator[bytes]:
    from difflib import diff_bytes, unified_diff

    names = _quoted(b"a/" + name), _quoted(b"b/" + name)
    for line in diff_bytes(unified_diff, _LINE.findall(old), _LINE.findall(new), *names):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    """As git writes a name: in C's quotes if need be, and ended by a tab if it holds a space."""
    escaped = _NEEDS_QUOTES.sub(lambda found: b"\\%03o" % found[0][0], name)
    return (name if escaped == name else b'"' + escaped + b'"') + (b"\t" if b" " in name else b"")


def to_read(content: bytes, style: Style) -> str:
    """For a terminal, where the bytes of a source file must not act as escapes."""
    lines = []
    for data in _LINE.findall(content):
        line = decode(data).rstrip("\r\n")
        look = next((look for mark, look in _LOOKS.items() if line.startswith(mark)), "")
        lines.append(style.paint(style.plain(line[:1] + line[1:].expandtabs(4)), look) + "\n")
    return "".join(lines)
