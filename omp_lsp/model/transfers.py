"""What the launches of a kernel move between the host and the device."""

from dataclasses import dataclass
from enum import StrEnum


class Direction(StrEnum):
    TO = "to"
    FROM = "from"
    TOFROM = "tofrom"
    ALLOC = "alloc"
    VALUE = "value"
    """It is `firstprivate`, or a device pointer that is passed as it is."""
    LOOKUP = "lookup"
    """A pointer with no section, which is only looked up among the ranges that are present."""


@dataclass(frozen=True, slots=True)
class MappedVariable:
    name: str
    """With its section, if it has one."""
    direction: Direction
    implicit: bool
    size: int | None
    """In bytes. None unless it is one constant in all launches."""
    present: bool | None
    """Whether it is on the device before each launch. None if that is unknown or varies."""
    read: bool
    written: bool
    written_first: bool
    """The kernel reads only what it has just written."""

    @property
    def spoken(self) -> str:
        ways = {Direction.VALUE: "by value", Direction.LOOKUP: "looked up"}
        parts = [
            "implicitly " * self.implicit + ways.get(self.direction, f"mapped {self.direction}")
        ]
        parts += [f"{self.size} B"] * bool(self.size)
        if self.present is not None:
            parts.append("already present" if self.present else "not yet present")
        uses = ["read"] * self.read + ["written"] * self.written
        parts += ["written, then read" if self.written_first else " and ".join(uses)] * bool(uses)
        return ", ".join(parts)


@dataclass(frozen=True, slots=True)
class Transfers:
    variables: tuple[MappedVariable, ...]
    unfollowed: tuple[str, ...] = ()
    """What the data checks could not follow, and so say nothing of."""
