"""Censored outcomes, and what can be asked of them."""
