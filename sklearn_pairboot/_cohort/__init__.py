"""Check and align what the user passed, once."""
