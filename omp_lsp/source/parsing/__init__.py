"""The declarations in a file, and which symbol each one declares."""
