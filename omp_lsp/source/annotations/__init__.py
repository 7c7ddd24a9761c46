"""The assumptions that a file writes, in attributes, pragmas and macros."""
