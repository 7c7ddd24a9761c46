"""Functions as blocks of decoded instructions, and globals with their initial values."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

BY_VALUE_MARK = "omp-lsp.by-value."
"""With a variable's name: a call that names the slot of a region's copy of that variable."""
CAPTURE_MARK = "omp-lsp.capture."
"""With a variable's name: a call that names the variable whose value a region is about to get."""


class Scalar(IntEnum):
    INTEGER = 0
    FLOAT = 1
    POINTER = 2


class Leaf(NamedTuple):
    """One scalar of a type."""

    offset: int
    size: int
    scalar: Scalar


class GlobalAddress(NamedTuple):
    symbol: str
    offset: int = 0


Operand = str | int | float | GlobalAddress | None
"""A local value's name, or a constant. None is a constant that we do not read."""


class HostInstruction(NamedTuple):
    opcode: str
    """LLVM's own, but `update` for an atomic read and write, and `call` for `invoke` too."""
    result: str = ""
    operands: tuple[Operand, ...] = ()
    """Of a call, the callee and the arguments. Of a store, the address and the value."""
    location: str = ""
    """The metadata node of its place. An access has that of its address, where the name stands."""
    size: int = 0
    """The bytes that it accesses or allocates, the bits of an integer, or a constant offset."""
    leaves: tuple[Leaf, ...] = ()
    """The scalars of the value that it accesses, returns or merges."""
    numbers: tuple[int, ...] = ()
    """The scale of each index, the value of each case, or the bits of a cast's operand."""
    labels: tuple[str, ...] = ()
    modifier: str = ""
    """A comparison's predicate, or `atomic`."""


class BasicBlock(NamedTuple):
    phis: tuple[HostInstruction, ...]
    body: tuple[HostInstruction, ...]
    end: HostInstruction


@dataclass(frozen=True, eq=False, slots=True)
class BlockLoop:
    header: str
    labels: frozenset[str]
    order: tuple["str | BlockLoop", ...]
    """Its blocks and inner loops, each after all that lead to it within one iteration."""


@dataclass(frozen=True, eq=False, slots=True)
class Routine:
    symbol: str
    parameters: tuple[str, ...]
    pointer_parameters: frozenset[str]
    copied_parameters: Mapping[str, int]
    """The size of each `byval` parameter."""
    blocks: Mapping[str, BasicBlock]
    order: tuple[str | BlockLoop, ...]
    """Empty if a `goto` enters a loop from the side."""
    dead_ends: frozenset[str]
    """The blocks from which it never returns, as after a failed assertion."""
    catches: bool


class GlobalVariable(NamedTuple):
    size: int
    is_constant: bool
    is_zeroed: bool
    values: tuple[tuple[Leaf, Operand], ...]
    """Its initial scalars. Empty if there are too many."""
    mentions: tuple[str, ...]
    """The symbols in an initial value that was too large to read."""
    text: str
    """Of a string."""
