"""The bitcode in a device library, which is one module, an archive, or a host's archive of them."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from omp_lsp.toolchain import gpu

_BITCODE = b"BC\xc0\xde"
_ARCHIVE = b"!<arch>\n"
_MEMBER_HEADER = struct.Struct("48x10s2x")
_OFFLOAD_BINARY = b"\x10\xff\x10\xad\x01\0\0\0"
"""Starts a device's code inside a host's object, as in the libraries of LLVM 20 and before."""
_IDENTIFICATION_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION = 13, 1, 2
_CHAR6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


def modules(library: Path, arch: str) -> list[bytes]:
    """In the library's order. Empty if it cannot be read, or holds none for this GPU."""
    try:
        data = library.read_bytes()
    except OSError:
        return []
    members = _members(data) if data.startswith(_ARCHIVE) else [data]
    images = (
        image
        for member in members
        for image in ([member] if member.startswith(_BITCODE) else _embedded(member, arch))
    )
    return [image for image in images if image.startswith(_BITCODE)]


def release_of(module: bytes) -> int | None:
    """The LLVM that wrote some bitcode, from its identification block. None if it does not say."""
    bits = _Bits(module[len(_BITCODE) : 128])
    if (bits.fixed(2), bits.variable(8)) != (_ENTER_BLOCK, _IDENTIFICATION_BLOCK):
        return None
    width = bits.variable(4)
    bits.position = 64  # Past the padding and the block's length.
    if bits.fixed(width) != _DEFINE_ABBREVIATION:
        return None
    # The abbreviation is always a literal code, then an array of six-bit characters.
    bits.position += 5 + (1 + 8) + (1 + 3) + (1 + 3)
    if bits.fixed(width) == 3:
        # A name with another character, such as a hyphen, is written unabbreviated.
        bits.variable(6)
        text = "".join(chr(bits.variable(6) & 0x7F) for _ in range(min(bits.variable(6), 16)))
    else:
        text = "".join(_CHAR6[bits.fixed(6)] for _ in range(min(bits.variable(6), 16)))
    found = re.match(r"LLVM(\d+)\.", text)
    return int(found[1]) if found else None


class _Bits:
    """LLVM's bitstream. Past its end, every bit is zero."""

    def __init__(self, data: bytes) -> None:
        self._bits = int.from_bytes(data, "little")
        self.position = 0

    def fixed(self, width: int) -> int:
        width = min(width, 32)
        self.position += width
        return (self._bits >> (self.position - width)) & ((1 << width) - 1)

    def variable(self, width: int) -> int:
        value = shift = 0
        more = 1
        while more:
            value |= self.fixed(width - 1) << shift
            shift, more = shift + width - 1, self.fixed(1)
        return value


def _members(archive: bytes) -> Iterator[bytes]:
    start = len(_ARCHIVE)
    while start + _MEMBER_HEADER.size <= len(archive):
        (digits,) = _MEMBER_HEADER.unpack_from(archive, start)
        if not digits.strip().isdigit():
            return
        start, size = start + _MEMBER_HEADER.size, int(digits)
        yield archive[start : start + size]
        start += size + size % 2


def _embedded(member: bytes, arch: str) -> Iterator[bytes]:
    for found in re.finditer(re.escape(_OFFLOAD_BINARY), member):
        binary = member[found.start() :]
        try:
            (entry,) = struct.unpack_from("<Q", binary, 16)
            table, count, start, size = struct.unpack_from("<4Q", binary, entry + 8)
            pairs = struct.iter_unpack("<2Q", binary[table : table + 16 * count])
            said = {_string(binary, name): _string(binary, value) for name, value in pairs}
        except (struct.error, OverflowError):
            continue
        fits = said.get("arch") in (gpu.processor(arch), "generic")
        if fits and gpu.vendor_of(arch).owns(said.get("triple", "")):
            yield binary[start : start + size]


def _string(binary: bytes, start: int) -> str:
    return binary[start : start + 256].partition(b"\0")[0].decode(errors="replace")
