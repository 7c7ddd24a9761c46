"""Where values were read from, to tell a store that only puts back what was there.

A struct that is read, changed in one member and stored whole keeps its other members.
"""

import re
from collections import Counter
from collections.abc import Sequence

from omp_lsp.analysis.data.values.pointers import Buffer, BufferPointer, Storage, Value
from omp_lsp.analysis.polynomial import Number

Address = tuple[Buffer, Number]

PACKS_MEMBERS = re.compile(r"%bf\.(?:clear|set)|.*\.(?:extract|insert)\b")
"""The names that clang and SROA give to the steps of packing members into one register."""


class Origins:
    """For one kernel, or for the host's code between two directives."""

    def __init__(self) -> None:
        self._read_at: dict[Value, set[tuple[Address, int]]] = {}
        """Each address with the count of its changes so far, since a later one outdates it."""
        self._changes = Counter[Address]()
        self._copies: dict[Buffer, Address] = {}
        """For a local that holds a copy, the address that its first byte stands for."""

    def note_load(self, pointer: BufferPointer, value: Value) -> None:
        address = self._original(pointer)
        self._read_at.setdefault(value, set()).add((address, self._changes[address]))

    def note_change(self, pointer: BufferPointer) -> None:
        self._changes[pointer.buffer, pointer.offset] += 1

    def note_packing(self, packed: Value, parts: Sequence[Value]) -> None:
        for part in parts:
            if not isinstance(part, int) and part in self._read_at:
                self._read_at.setdefault(packed, set()).update(self._read_at[part])

    def note_copy(self, target: BufferPointer, source: BufferPointer) -> None:
        if target.buffer.storage is Storage.STACK and not self.is_copied_back(target, source):
            buffer, offset = self._original(source)
            self._copies[target.buffer] = buffer, offset - target.offset

    def is_put_back(self, pointer: BufferPointer, value: Value) -> bool:
        address = pointer.buffer, pointer.offset
        return (address, self._changes[address]) in self._read_at.get(value, ())

    def is_copied_back(self, target: BufferPointer, source: BufferPointer) -> bool:
        return self._original(source) == (target.buffer, target.offset)

    def _original(self, pointer: BufferPointer) -> Address:
        buffer, start = self._copies.get(pointer.buffer, (pointer.buffer, 0))
        return buffer, start + pointer.offset
