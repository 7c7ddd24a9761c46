"""When analyses and builds run, and which of their results are current."""
