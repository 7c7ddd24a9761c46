"""How much of each kernel the checks covered."""

from dataclasses import dataclass
from enum import StrEnum


class Aspect(StrEnum):
    MAPPINGS = "mappings"
    RACES = "races"
    LOOPS = "loops"


@dataclass(frozen=True, slots=True)
class Unchecked:
    """Why one aspect of a kernel was not checked in full."""

    aspect: Aspect
    reason: str
    """What the check could not follow, or what stopped it."""
