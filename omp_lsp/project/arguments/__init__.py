"""A compiler's command line: its options, in clang's words, vetted."""
