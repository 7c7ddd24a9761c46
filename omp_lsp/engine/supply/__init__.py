"""Computes the facts that only a tool can tell, and keeps each fact once."""
