"""The changes that a rule can ask for, and the edits that might make each."""
