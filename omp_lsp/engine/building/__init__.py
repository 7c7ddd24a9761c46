"""GPU binaries, and listings of their code."""
