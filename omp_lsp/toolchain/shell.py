"""A command's text as words. No shell is involved, so nothing is substituted or run."""

import re

from omp_lsp.model.patterns import lazy

# `shlex` reads a character at a time, which takes a minute over a large database.
_WORD = lazy(r"""(?:[^ \t\r\n"'\\]++|\\.?|"(?:[^"\\]|\\.)*+"|'[^']*+')++|(["'])""", re.S)
_QUOTED = lazy(r"""\\(.)|"((?:[^"\\]|\\.)*+)"|'([^']*+)'""", re.S)
_ESCAPE = lazy(r'\\(["\\])')


def _unquote(part: re.Match[str]) -> str:
    if part[2] is not None:
        return _ESCAPE.sub(r"\1", part[2])
    return part[3] if part[1] is None else part[1]


def split_command(text: str) -> list[str]:
    """Split as a POSIX shell does. Raises `ValueError` for a quote that is never closed."""
    if not any(mark in text for mark in "\"'\\"):
        return re.findall(r"[^ \t\r\n]+", text)
    words = []
    for word in _WORD.finditer(text):
        if word[1]:
            raise ValueError("a quote is never closed")
        words.append(_QUOTED.sub(_unquote, word[0]))
    return words
