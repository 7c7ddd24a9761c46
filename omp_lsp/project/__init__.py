"""What to analyze, and with which flags. Nothing here starts a process or writes a file."""

from omp_lsp.project.loader import ProjectLoader
from omp_lsp.project.settings import load_settings

__all__ = ["ProjectLoader", "load_settings"]
