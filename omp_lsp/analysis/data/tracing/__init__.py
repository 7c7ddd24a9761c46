"""Executes a program on symbols, and writes down its accesses and its mappings in order."""
