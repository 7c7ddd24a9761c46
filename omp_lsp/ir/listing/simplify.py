"""Turns a front end's host bitcode into a `HostListing`. This needs llvmlite, and so a worker."""

import os
import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from omp_lsp.ir.listing.instructions import BY_VALUE_MARK, CAPTURE_MARK
from omp_lsp.ir.names import KERNEL_PREFIX
from omp_lsp.ir.syntax import NAME, unquote
from omp_lsp.model.patterns import lazy

FUNCTION = lazy(rf"^define [^@\n]*@({NAME})\(.*\n(?:.+\n|\n)*?\}}", re.M)
_PARAMETER_SLOT = lazy(r"^  store \S+ %([\w.$]+), ptr (%\1\.addr\d*),.*\n", re.M)
_CAPTURE = lazy(
    rf"^  (%\d+) = load \w+, ptr ([%@]{NAME}),.*\n(?:  %\S+ = (?:trunc|zext|icmp) .*\n)*"
    r"  store \w+ %[\w.]+, ptr %([\w$]+)\.casted\d*,",
    re.M,
)
_DEBUG_RECORD = lazy(r"^    #dbg_.*\n", re.M)
_UNOPTIMIZED = lazy(r"^(attributes #.*) optnone", re.M)
_UNREAD = lazy(
    r"^(?:  call void @llvm\.lifetime\.|declare |attributes |; |\$|!\d+ = (?:distinct )?!DI"
    r"(?!Location|Subprogram|LexicalBlock|File)).*\n",
    re.M,
)


class HostListing(NamedTuple):
    """A module with its locals in registers. Functions are decoded when they are first called."""

    packed: bytes
    """Its text, compressed, since all of a program's pass through the server at each edit."""
    layouts: Mapping[str, tuple[int, tuple[int, ...]]]
    """The size of each named struct, and the offsets of its fields."""

    def unpack(self) -> str:
        return os.fsdecode(zlib.decompress(self.packed))


def simplified_listing(text: str) -> HostListing:
    from omp_lsp.ir import preload

    text = _UNOPTIMIZED.sub(r"\1", _DEBUG_RECORD.sub("", text))
    text = preload.promoted_in_place(_with_marks(text))
    structs = re.findall(rf"^(%{NAME}) = type [<{{]", text, re.M)
    packed = zlib.compress(os.fsencode(_UNREAD.sub("", text)), 1)
    return HostListing(packed, preload.layouts(text, structs))


def _with_marks(text: str) -> str:
    """Keeps in memory each variable that a region gets by value and then changes.

    By the standard the region's threads share it, and the change never reaches the host. In
    registers neither would show.
    """
    if KERNEL_PREFIX not in text:
        return text
    changed: set[str] = set()

    def mark_copies(function: re.Match[str]) -> str:
        def marked(store: re.Match[str]) -> str:
            slot = rf"ptr (?:[\w()]+ )*{re.escape(store[2])}[,)]"
            loads = re.findall(rf"= load [^,\n]+, {slot}", function[0])
            if len(re.findall(slot, function[0])) == len(loads) + 1:
                return store[0]
            changed.add(store[1])
            return f'{store[0]}  call void @"{BY_VALUE_MARK}{store[1]}"(ptr {store[2]})\n'

        return _PARAMETER_SLOT.sub(marked, function[0]) if _is_region(function) else function[0]

    def mark_capture(load: re.Match[str]) -> str:
        mark = f'  call void @"{CAPTURE_MARK}{load[3]}"(ptr {load[2]})\n'
        return mark + load[0] if load[3] in changed else load[0]

    text = FUNCTION.sub(mark_copies, text)
    if changed:
        text = _CAPTURE.sub(mark_capture, text)
    marks = (mark + name for name in sorted(changed) for mark in (BY_VALUE_MARK, CAPTURE_MARK))
    return text + "".join(f'\ndeclare void @"{mark}"(ptr)' for mark in marks)


def _is_region(function: re.Match[str]) -> bool:
    symbol = unquote(function[1])
    return symbol.startswith(KERNEL_PREFIX) or "omp_outlined" in symbol
