"""A warning as clang printed it."""

from dataclasses import dataclass

from omp_lsp.model.finding import Related, Span


@dataclass(frozen=True, slots=True)
class ClangWarning:
    span: Span
    text: str
    group: str
    """The name of its `-W` flag, such as `openmp-target`."""
    notes: tuple[Related, ...] = ()
