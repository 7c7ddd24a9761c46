"""Comments, directives and tokens, found without a parser."""
