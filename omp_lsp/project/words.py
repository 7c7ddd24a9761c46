"""A command's text as words. No shell is involved, so nothing is substituted or run."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from omp_lsp.model import Span, UserError
from omp_lsp.project.files import TEXT_LIMIT, is_argument
from omp_lsp.project.patterns import lazy

MAX_NESTING = 16
MAX_WORDS = 100_000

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


def expand(words: Iterable[str], directory: str, read: Callable[[str, int], str]) -> list[str]:
    """The words, with each `@file` replaced by the words in that file."""
    result: list[str] = []
    count = 0

    def add(words: Iterable[str], chain: tuple[str, ...]) -> None:
        nonlocal count
        for word in words:
            count += 1
            if chain and count > MAX_WORDS:
                raise _error(chain[0], f"expands to more than {MAX_WORDS:,} words; shorten it")
            if not word.startswith("@") or word == "@":
                result.append(word)
            # CMake writes a module map while it builds, and ours is no module build.
            elif not word.endswith(".modmap"):
                path = os.path.join(directory, word[1:])
                if path in chain:
                    raise _error(path, "includes itself; remove that `@` word")
                if len(chain) == MAX_NESTING:
                    raise _error(path, f"is nested more than {MAX_NESTING} deep; flatten it")
                if path not in contents:
                    contents[path] = _split_file(path, read(path, TEXT_LIMIT))
                add(contents[path], (*chain, path))

    contents: dict[str, list[str]] = {}
    add(words, ())
    return result


def _split_file(path: str, text: str) -> list[str]:
    if not is_argument(text):
        raise _error(path, "is not text; write it again")
    try:
        return split_command(re.sub(r"\\\r?\n", "", text))
    except ValueError as error:
        raise _error(path, f"cannot be read: {error}; close it") from None


def _error(path: str, cause: str) -> UserError:
    real = Path(os.path.realpath(path))
    return UserError(f"the response file `{real}` {cause}", Span.point(real))
