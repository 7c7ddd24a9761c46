"""A function instruction by instruction, for analyses that need their order and their addresses."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from omp_lsp.ir.summary import Frames, Workshare


class Kind(Enum):
    """What an instruction is, and so what its operands are."""

    SUM = auto()
    """`constant` plus each operand times its scale. Casts and address arithmetic are sums."""
    ALLOCA = auto()
    LOAD = auto()
    """The address."""
    STORE = auto()
    """The address, then the value. `memset` and an atomic update are stores too."""
    COPY = auto()
    """The destination, the source and the length."""
    CALL = auto()
    """The arguments."""
    PHI = auto()
    """A value for each of `labels`."""
    SELECT = auto()
    """The condition, then the two values."""
    PURE = auto()
    """Any other whose result depends on its operands alone."""
    BRANCH = auto()
    """The end of a block: its condition if it has one. `labels` are the blocks that may follow."""


class Operation(NamedTuple):
    kind: Kind
    result: str = ""
    operands: tuple[str, ...] = ()
    """Values by their names in the IR. A constant is its own text."""
    name: str = ""
    """The callee, or the opcode with its predicate."""
    scales: tuple[int, ...] = ()
    constant: int = 0
    size: int | None = None
    """The bytes that it accesses, where that is a constant."""
    labels: tuple[str, ...] = ()
    is_pointer: bool = False
    """Its result is."""
    touches_memory: bool = False
    """False for a call that is known to neither read nor write."""
    frames: Frames = ()
    wraps_at: int = 0
    """The bits, up to 32, at which its result wraps around. An extension has those under 32."""


class RegionBody(NamedTuple):
    """What a parallel region's function does with memory."""

    only_read: frozenset[int]
    """The parameters that it does nothing with but load."""
    updates_in_place: bool
    """It stores to an element that it has read, so that running it twice shows."""


class Code(NamedTuple):
    blocks: Mapping[str, tuple[Operation, ...]]
    """By label. The entry comes first, and starts with the constant expressions."""
    pointer_parameters: frozenset[str]
    constants: frozenset[str]
    """The globals that nothing can write."""
    team_variables: Mapping[str, int | None]
    """The globals in shared memory, with the size of each local that LLVM has moved there."""
    regions: Mapping[str, RegionBody]
    not_inlined: frozenset[str]
    """The functions that are left, as too large or recursive, and that hold guards or copies."""
    has_one_thread: bool
    """By its `thread_limit`."""


class NaturalLoop(NamedTuple):
    """A loop of a function's blocks."""

    header: str
    blocks: frozenset[str]
    frames: Frames
    """Empty for one that clang made up, or that `goto` makes."""
    workshare: Workshare | None = None
    setup: str = ""
    """The block in which the runtime is told the bounds of a loop that it hands out."""


class FlatKernel(NamedTuple):
    """A kernel with all that it calls inlined, its parallel regions included."""

    code: Code
    loops: tuple[NaturalLoop, ...]
    """Each before those inside it."""
    variables: Mapping[str, int]
    """The parameters that are the addresses of the source's variables, with their sizes."""
    unaliased: frozenset[str]
    """The parameters that point to what nothing else does."""
    has_volatile: bool


FINAL_VALUE = "omp-lsp.final."
"""With a variable's name, the callee that a flat kernel hands that variable's last value to.

It gets no argument for a captured variable that is not followed as one value: an array, a struct,
a wide scalar, or one whose name has a `$` or is not ASCII.
"""
SCOPE_START = "omp-lsp.scope"
"""The callee that a flat kernel hands a local's address to, where its scope starts."""
