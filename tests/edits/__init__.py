"""Generates right programs with loops to share, and runs each before and after its fixes."""
