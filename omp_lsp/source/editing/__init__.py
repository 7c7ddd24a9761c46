"""Edits to C and C++ text that change no other byte."""
