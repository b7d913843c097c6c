"""Displays: each keeps its numbers, and draws them when asked."""
