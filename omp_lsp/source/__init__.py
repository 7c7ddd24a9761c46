"""Declarations and positions in C and C++ text, and edits to it."""
