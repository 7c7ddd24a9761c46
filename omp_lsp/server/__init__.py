"""The language server. Only this part imports pygls or lsprotocol."""

from omp_lsp.server.process import serve

__all__ = ["serve"]
