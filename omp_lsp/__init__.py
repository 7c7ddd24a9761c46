"""A language server and CI checker for OpenMP GPU offload code."""

__version__ = "0.1.0"
