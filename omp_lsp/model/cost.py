"""What a kernel takes of the GPU, as its linked code shows it."""

from dataclasses import dataclass
from enum import StrEnum

from omp_lsp.model.finding import Span

_STACK_NOISE = 256
"""Bytes. A stack is much larger only if it has doubled, and has grown by at least this."""


class Limiter(StrEnum):
    """What keeps a multiprocessor from holding one more team."""

    WARPS = "warps"
    """It holds no more warps, or too few more for a whole team."""
    TEAMS = "teams"
    """It holds no more teams, however small they are."""
    REGISTERS = "registers"
    SCALAR_REGISTERS = "scalar-registers"
    SHARED_MEMORY = "shared-memory"

    @property
    def spoken(self) -> str:
        return "team size" if self in (Limiter.WARPS, Limiter.TEAMS) else self.replace("-", " ")


@dataclass(frozen=True, slots=True)
class MemoryCause:
    """Something that a kernel's stack frame, or its spills, come from."""

    description: str
    span: Span | None = None


@dataclass(frozen=True, slots=True)
class Resources:
    """What one kernel of a binary uses. None where the tools do not say."""

    registers: int | None = None
    shared_bytes: int | None = None
    stack_bytes: int | None = None
    spills: int | None = None
    """Bytes of spill stores on NVIDIA; spilled registers on AMD."""
    threads: int | None = None
    """That the runtime starts in a team."""
    occupancy: float | None = None
    """The share of a multiprocessor's warps that it can fill, from 0 to 1."""
    limited_by: Limiter | None = None
    scalar_registers: int | None = None
    """Only AMD has them."""
    warp_size: int | None = None
    thread_bound: int | None = None
    """The largest team that the code was generated for. `threads` may be less."""
    causes: tuple[MemoryCause, ...] = ()

    @property
    def spoken_occupancy(self) -> str:
        if self.occupancy is None or self.limited_by is None:
            return "unknown"
        return f"{self.occupancy:.0%}" + (f" ({self.limited_by.spoken})" * (self.occupancy < 1))

    @property
    def spoken(self) -> dict[str, str]:
        """Each figure, by the title of its column."""
        counts = {
            "Registers": self.registers,
            "Shared": self.shared_bytes,
            "Stack": self.stack_bytes,
            "Spills": self.spills,
            "Threads": self.threads,
        }
        shown = {title: "?" if count is None else str(count) for title, count in counts.items()}
        return shown | {"Occupancy": self.spoken_occupancy}

    @property
    def burden(self) -> tuple[float, ...]:
        """Greater for a dearer kernel: by spills, occupancy, stack, then registers."""
        occupancy = 1 if self.occupancy is None else self.occupancy
        figures = (self.spills, self.stack_bytes, self.registers, self.shared_bytes)
        return bool(self.spills), -occupancy, *(figure or 0 for figure in figures)

    def setbacks(self, before: "Resources") -> list[str]:
        """How it is clearly dearer than it was, each as the predicate of a sentence."""
        found = []
        if None not in (self.occupancy, before.occupancy) and _percent(self) < _percent(before):
            limit = f", limited by {self.limited_by.spoken}" if self.limited_by else ""
            found.append(f"fell from {_percent(before)}% to {_percent(self)}% occupancy{limit}")
        if self.spills and before.spills == 0:
            found.append("now spills registers")
        if self.stack_bytes is not None and before.stack_bytes is not None:
            old, new = before.stack_bytes, self.stack_bytes
            if new >= max(2 * old, old + _STACK_NOISE):
                found.append(f"grew its stack from {old} to {new} bytes")
        return found


def _percent(resources: Resources) -> int:
    return round((resources.occupancy or 0) * 100)
