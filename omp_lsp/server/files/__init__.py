"""The open buffers, and changes to the files on disk."""
