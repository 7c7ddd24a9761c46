"""The promises that a declaration can make, by the names that LLVM reads."""

from dataclasses import dataclass
from enum import StrEnum

from omp_lsp.model.finding import Span

AMENABLE = "ompx_spmd_amenable"
NO_OPENMP = "omp_no_openmp"
NO_PARALLELISM = "omp_no_parallelism"
NO_EXTERNAL_CALLER = "omp_no_external_caller_in_target_region"
NOESCAPE = "noescape"


class Spelling(StrEnum):
    GNU = "gnu"
    """`__attribute__((assume("...")))`"""
    STANDARD = "standard"
    """`[[omp::assume("...")]]`"""
    PRAGMA = "pragma"
    """`#pragma omp begin assumes ...` and `#pragma omp end assumes`"""


class Proof(StrEnum):
    PROVEN = "proven"
    REFUTED = "refuted"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class AssumptionRecord:
    """An assumption in the source, and what the audit made of it."""

    name: str
    span: Span
    function: str
    proof: Proof
    reason: str
