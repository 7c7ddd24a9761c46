"""What the rules can know: each fact, the type of its value, and those that follow from others."""
