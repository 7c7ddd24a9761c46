"""The user's settings, from `.omp-lsp.toml`, the command line and the editor."""
