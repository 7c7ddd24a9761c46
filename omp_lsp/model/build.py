"""GPU binaries, and the state of the tools that make them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from omp_lsp.model.cost import Resources
from omp_lsp.model.finding import Finding
from omp_lsp.model.kernel import Kernel


@dataclass(frozen=True, slots=True)
class Binary:
    program: str
    arch: str
    path: Path | None
    """The linked cubin or hsaco; None when there is none, new or old."""
    assembly: Path | None
    fresh: bool
    """False when this build failed and `path`, if any, is the last good one."""
    resources: Mapping[str, Resources] = field(default_factory=dict)
    """By `Kernel.symbol`."""


@dataclass(frozen=True, slots=True)
class BuildReport:
    binaries: tuple[Binary, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Why a build failed: `undefined-symbol`, `compile-error`, `toolchain` or `no-kernels`."""
    notes: tuple[str, ...] = ()
    failed: bool = False
    kernels: tuple[Kernel, ...] = ()
    """Each with its `resources`, where its binary was linked."""


class Listing(StrEnum):
    """The forms in which a kernel's code can be shown."""

    IR_BEFORE = "ir-before"
    IR_AFTER = "ir-after"
    ASSEMBLY = "assembly"


@dataclass(frozen=True, slots=True)
class Checkup:
    """One line of `doctor`."""

    section: str
    ok: bool
    detail: str
    remedy: str = ""
    """Commands that each add what is missing, one on a line."""
    essential: bool = False
    """`check` cannot work until this is ok."""
    note: bool = False
    """It informs, and approves of nothing."""
