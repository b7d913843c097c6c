"""Scores of risks against censored outcomes."""
