"""The `omp-lsp` command."""

from omp_lsp.cli.entry import main

__all__ = ["main"]
