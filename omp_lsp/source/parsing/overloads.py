"""Compares parameter types as they are written with those that a demangler prints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import IDENTIFIER, flattened
from omp_lsp.source.parsing.grammar import BUILTIN_TYPES
from omp_lsp.source.text import encode

_TOKEN = lazy(IDENTIFIER + rb"|&&|[*&(\[]")
_NOISE = frozenset(
    b"struct class union enum typename register volatile restrict __restrict __restrict__".split()
)


@dataclass(frozen=True, slots=True)
class _Type:
    words: tuple[bytes, ...]
    is_const: bool
    """Of what the innermost pointer or reference refers to."""
    indirections: bytes
    """With `&` for both kinds of reference, since `T&&` can be either."""
    is_rvalue: bool
    is_simple: bool
    """It is no function and no array of arrays, and no macro stands among its pointers."""

    @property
    def is_builtin(self) -> bool:
        return all(word in BUILTIN_TYPES for word in self.words)


def parameter_doubt(written: Sequence[str], actual: Sequence[str]) -> int | None:
    """How many types may or may not be the same; None when the lists cannot be."""
    if any("..." in each and each != "..." for each in written):
        return len(actual) + 1
    if len(written) != len(actual):
        # A macro such as `GRID_ARGUMENTS` may stand for any number of parameters.
        has_macro = any(re.fullmatch(r"[A-Z][A-Z0-9_]{2,}(\(.*\))?", each) for each in written)
        return len(actual) + 2 if has_macro else None
    doubts = [_doubt(a, b) for a, b in zip(written, actual, strict=True)]
    return None if None in doubts else sum(filter(None, doubts))


def may_be_pointer(written: str) -> bool:
    """References and arrays count."""
    parsed = _parse(written)
    return bool(parsed.indirections) or not (parsed.is_simple and parsed.is_builtin)


def _doubt(written_text: str, actual_text: str) -> int | None:
    if written_text.replace(" ", "") == actual_text.replace(" ", ""):
        return 0
    written, actual = _parse(written_text), _parse(actual_text)
    if not (written.is_simple and actual.is_simple):
        plain = [each for each in (written, actual) if each.is_simple and each.is_builtin]
        return None if written in plain or (plain and not actual.indirections) else 1
    if written.is_builtin:
        return 0 if written == actual else None
    # A typedef or a template's parameter can add pointers and `const`, and can take none away.
    if not actual.indirections.endswith(written.indirections):
        return None
    same_shape = replace(written, words=actual.words) == actual
    if written.words[-1:] != actual.words[-1:]:
        return 2 if same_shape else 3
    return int("<" in written_text) if same_shape else None


def _parse(text: str) -> _Type:
    tokens = [each for each in _TOKEN.findall(flattened(encode(text))) if each not in _NOISE]
    split = next((i for i, each in enumerate(tokens) if each[:1] in b"*&(["), len(tokens))
    words = [each for each in tokens[:split] if each != b"const"]
    rest = [each for each in tokens[split:] if each != b"const"]
    indirections = b"".join(rest).replace(b"[", b"*").replace(b"&&", b"&")
    is_simple = rest.count(b"[") <= 1 and not indirections.strip(b"*&")
    if b"float" in words or b"double" in words:
        words = [b"_Complex" if word in (b"complex", b"__complex__") else word for word in words]
    if all(word in BUILTIN_TYPES for word in words):
        words = _builtin(words)
    is_const = bool(rest) and b"const" in tokens[:split]
    return _Type(tuple(words), is_const, indirections, b"&&" in rest, is_simple)


def _builtin(words: list[bytes]) -> list[bytes]:
    """One spelling for `long unsigned int` and `unsigned long`."""
    implied = (b"int",) if b"char" in words else (b"int", b"signed")
    return sorted(word for word in words if word not in implied) or [b"int"] * bool(words)
