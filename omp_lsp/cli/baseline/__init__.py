"""The regression gate: what a project has accepted, and what is new or worse since."""

from omp_lsp.cli.baseline.compare import REGRESSED, compare, gates
from omp_lsp.cli.baseline.entries import Baseline, record
from omp_lsp.cli.baseline.file import read, write

__all__ = ["REGRESSED", "Baseline", "compare", "gates", "read", "record", "write"]
