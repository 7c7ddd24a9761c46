"""What to analyze, and with which flags. Nothing here starts a process or writes a file."""

from omp_lsp.project.config.settings import load_settings
from omp_lsp.project.loader import ProjectLoader

__all__ = ["ProjectLoader", "load_settings"]
