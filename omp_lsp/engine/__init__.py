"""Snapshot in, report out. Verifies fixes and builds binaries."""

from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.facade import Engine
from omp_lsp.engine.fix_all import FixPlan

__all__ = ["Analysis", "Engine", "FixPlan"]
