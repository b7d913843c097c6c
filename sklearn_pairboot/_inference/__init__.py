"""Replicates to intervals, p-values and diagnostics, on plain arrays."""
