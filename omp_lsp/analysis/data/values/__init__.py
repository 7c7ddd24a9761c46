"""Integers as polynomials over unknowns, pointers into buffers, and the tests of branches."""
