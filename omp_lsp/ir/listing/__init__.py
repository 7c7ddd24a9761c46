"""The host's IR of one file, in the form that the data checks execute.

It holds the kernels too: clang keeps a copy of each for the case that a launch fails.
"""
