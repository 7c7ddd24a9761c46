"""Seeded programs that move data, half with one planted mistake, and a real run as their judge."""
