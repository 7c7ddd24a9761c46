"""Turns the rules' remedies into fixes, by proving and compiling them."""
