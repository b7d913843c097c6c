"""Compiled loops over counts, from which metrics are built."""
