"""What can go wrong in a kernel that LLVM has converted, and how sure we are of it."""

import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from omp_lsp.ir.summary import Frames


class HazardKind(Enum):
    COPY = auto()
    """Every thread runs a `memcpy`, `memmove` or `memset` into memory that they share."""
    READ_THEN_STORE = auto()
    """The first thread may store to a place before the others have read it."""
    SHARED_VARIABLE = auto()
    """Every thread's callee writes to the one copy of a variable."""
    OWN_COPY = auto()
    """Each thread has its own copy of a variable, and only the first thread's is written."""
    SERIAL_REGION = auto()
    """Where a region's `if` is false, the runtime has every thread run all of it."""
    UNSEEN = auto()
    """Some of the converted kernel could not be read."""


class Evidence(IntEnum):
    REPEATED = auto()
    """Every thread makes the write, and no access was found that it races with."""
    POSSIBLE = auto()
    """The two accesses may be to one place."""
    SURE = auto()


class Hazard(NamedTuple):
    cause: HazardKind
    evidence: Evidence
    write: Frames = ()
    other: Frames = ()
    """The access that the write races with."""
    other_reads: bool = False
    variable: str = ""
    """The IR's name of the local that is written, if it is one that LLVM moved."""

    @property
    def consequence(self) -> str:
        """What the write does once the kernel is SPMD."""
        moved = re.fullmatch(r"([A-Za-z_]\w*?)\d*_shared(?:\.?\d+)?", self.variable)
        place = f"`{moved[1]}`" if moved else "memory that they share"
        if self.cause is HazardKind.COPY:
            return f"all threads copy into {place}"
        if self.cause is HazardKind.SERIAL_REGION:
            return "all threads run the whole region whenever its `if` is false"
        if self.cause is HazardKind.OWN_COPY:
            return "only one thread changes its copy of a variable that all of them read"
        if self.cause is HazardKind.SHARED_VARIABLE:
            return f"all threads write to {f'the one copy of {place}' if moved else place}"
        return f"one thread stores to {place if moved else 'a place'} that others have yet to read"
