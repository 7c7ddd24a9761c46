"""Reads a trace for stale copies, races and needless transfers."""
