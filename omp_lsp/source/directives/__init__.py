"""OpenMP directives in source text: their names and clauses, and edits to both."""
