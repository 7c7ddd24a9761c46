"""From the paths that a user names to programs and their units."""
