"""Finds, probes and runs the compilers. The only part that starts processes."""
