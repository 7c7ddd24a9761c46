"""The whole-program analysis over summaries. Pure: no files, no processes, no recursion."""
